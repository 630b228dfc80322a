//! A folder's tokenizer, as llama.cpp has it.

mod describe;
mod files;
mod json;
mod pre;
mod sentencepiece;
mod vocabulary;

pub use describe::Tokenizer;
pub use files::Files;
