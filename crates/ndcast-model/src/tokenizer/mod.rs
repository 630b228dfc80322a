//! A folder's tokenizer as llama.cpp has it, and the other way round.

mod describe;
mod files;
mod json;
mod pre;
mod restore;
mod sentencepiece;
mod special;
mod vocabulary;

pub use describe::Tokenizer;
pub use files::Files;
pub use restore::RestoredTokenizer;
