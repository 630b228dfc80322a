//! From an expression to its producers. This is where neighbouring nodes are fused.

use ndcast_dtype::{ByteOrder, DType};
use ndcast_quant::formula::Formula;

use crate::cast::{Cast, Rules};
use crate::error::Result;
use crate::expr::{Expr, Op};
use crate::nodes::{
    Assembled, Casted, Computed, Decoded, Joined, Reinterpreted, Rule, Stored, Summed, Unpacked,
    Viewed, factors_for_lengths,
};
use crate::pipeline::Pipeline;
use crate::pool::{Pool, byte_len};
use crate::producer::{Producer, Values};
use crate::storage::{Access, Poll};

type Opened<'e> = Result<Box<dyn Producer + 'e>>;

impl Expr<'_> {
    /// Prepares to work out the values on a pipeline's threads. `poll` is called if that takes long.
    ///
    /// # Errors
    /// If a storage cannot be opened, or `poll` fails.
    pub fn open(&self, pipeline: &Pipeline, poll: &mut Poll<'_>) -> Result<Values<'_>> {
        Opener { threads: pipeline.threads(), poll }.open(self, None, Access::InOrder).map(Values)
    }

    /// The scale of each block of a [decoded](Self::decode) weight, with any global scale applied. Any
    /// other expression has none.
    ///
    /// # Errors
    /// If they cannot be read.
    pub fn scales(&self) -> Result<Vec<f64>> {
        let Op::Decode(formula) = self.op() else { return Ok(Vec::new()) };
        Opener { threads: 1, poll: &mut || Ok(()) }
            .decode(formula, Cast::copy(DType::F64))?
            .scales()
    }
}

struct Opener<'o, 'p> {
    threads: usize,
    poll: &'o mut Poll<'p>,
}

impl Opener<'_, '_> {
    /// Opens an expression, with a `cast` of its values if there is one.
    fn open<'e>(&mut self, expr: &'e Expr<'_>, cast: Option<Cast>, access: Access) -> Opened<'e> {
        let (dtype, count) = (expr.dtype(), expr.shape().element_count());
        Ok(match expr.op() {
            Op::Stored(storage, byte_order) => {
                let bytes = storage.open(access, self.poll)?;
                Casted::boxed(Stored { bytes, dtype, byte_order: *byte_order, count }, cast)
            }
            Op::Reinterpret(input) if input.dtype() == dtype => self.open(input, cast, access)?,
            Op::Reinterpret(input) => {
                let inner = self.open(input, None, whole(input, access))?;
                Casted::boxed(Reinterpreted { inner, dtype, count }, cast)
            }
            Op::View(input, layout) => {
                // A view moves whole bytes. What is worked out is cast before it is moved, and what
                // is stored as it is moved.
                let to = cast.map_or(dtype, Cast::to);
                let is_stored = is_stored(input) && dtype.bits() >= 8;
                let (before, during, after) = match cast {
                    _ if to.bits() < 8 && dtype.bits() < 8 => {
                        let rules = Rules::default();
                        (
                            Some(Cast::new(dtype, DType::F32, rules)?),
                            None,
                            Some(Cast::new(DType::F32, to, rules)?),
                        )
                    }
                    _ if to.bits() < 8 => (None, None, cast),
                    _ if is_stored => (None, cast, None),
                    _ => (cast, None, None),
                };
                let inner = self.open(input, before, Access::Random { count })?;
                let (during, in_blocks) = (
                    during.unwrap_or(Cast::copy(inner.dtype())),
                    is_stored && access == Access::InOrder,
                );
                Casted::boxed(Viewed::new(inner, layout, during, in_blocks, self.threads), after)
            }
            Op::Cast(input, own) => match cast {
                None => self.open(input, Some(*own), access)?,
                Some(cast) => Box::new(Casted::new(self.open(input, Some(*own), access)?, cast)),
            },
            Op::Decode(formula) => {
                let fused =
                    cast.filter(|cast| matches!(cast.to(), DType::F16 | DType::BF16 | DType::F32));
                let decoded = self.decode(formula, fused.unwrap_or(Cast::copy(DType::F64)))?;
                Casted::boxed(decoded, cast.filter(|_| fused.is_none()))
            }
            Op::Blocks(input, tensor_type, decoder) => {
                let stored = self.open(input, None, whole(input, Access::Random { count }))?;
                Casted::boxed(
                    Unpacked { stored, tensor_type: *tensor_type, decoder: **decoder },
                    cast,
                )
            }
            Op::Affine([input, factors], factor) => {
                let (inner, factors) = (self.open(input, None, access)?, read_all(factors)?);
                Casted::boxed(Computed { inner, rule: Rule::Factors(factors, *factor) }, cast)
            }
            Op::Map(input, function) => Casted::boxed(
                Computed {
                    inner: self.open(input, None, access)?,
                    rule: Rule::Function(&**function),
                },
                cast,
            ),
            Op::Lengths([input, measured, lengths], factor) => {
                let (measured, lengths) =
                    (self.open(measured, None, Access::InOrder)?, read_all(lengths)?);
                let factors = factors_for_lengths(&*measured, &lengths, *factor, self.poll)?;
                let inner = self.open(input, None, access)?;
                Casted::boxed(Computed { inner, rule: Rule::Factors(factors, *factor) }, cast)
            }
            Op::AddProduct([input, left, right], scale) => {
                let anywhere = Access::Random { count: left.shape().element_count() };
                let opened = [self.open(input, None, access)?, self.open(left, None, anywhere)?];
                let (rank, right) = (right.shape().extents()[0], read_all(right)?);
                match dtype {
                    DType::F64 => {
                        Casted::boxed(Summed::<f64>::new(opened, &right, rank, *scale)?, cast)
                    }
                    _ => Casted::boxed(Summed::<f32>::new(opened, &right, rank, *scale)?, cast),
                }
            }
            Op::Chunks(chunks) => {
                let chunks = chunks.iter().map(|(place, chunk)| {
                    Ok((place, self.open(chunk, None, whole(chunk, access))?))
                });
                Casted::boxed(
                    Assembled { chunks: chunks.collect::<Result<_>>()?, dtype, count },
                    cast,
                )
            }
            Op::Concat(parts) => {
                // Parts that end within a byte cannot be joined.
                let before = cast.filter(|cast| cast.to().bits() >= 8);
                let parts = parts.iter().map(|part| self.open(part, before, whole(part, access)));
                Casted::boxed(
                    Joined::new(parts.collect::<Result<_>>()?),
                    cast.filter(|_| before.is_none()),
                )
            }
        })
    }

    fn decode<'e, 'a>(
        &mut self,
        formula: &'e Formula<Expr<'a>>,
        cast: Cast,
    ) -> Result<Decoded<'e>> {
        Decoded::open(formula, cast, &read_all, &mut |tensor| {
            let count = tensor.shape().element_count();
            let (access, len) = (Access::Random { count }, byte_len(tensor.dtype(), count));
            Ok(match tensor.op() {
                Op::Stored(storage, byte_order) if *byte_order == ByteOrder::NATIVE => {
                    let bytes = storage.open(access, self.poll)?;
                    Box::new(Stored {
                        bytes,
                        dtype: DType::U8,
                        byte_order: *byte_order,
                        count: len,
                    })
                }
                _ => Box::new(Reinterpreted {
                    inner: self.open(tensor, None, access)?,
                    dtype: DType::U8,
                    count: len,
                }),
            })
        })
    }
}

/// The same kind of access, to all of `input`.
fn whole(input: &Expr<'_>, access: Access) -> Access {
    if access == Access::InOrder {
        access
    } else {
        Access::Random { count: input.shape().element_count() }
    }
}

fn is_stored(expr: &Expr<'_>) -> bool {
    match expr.op() {
        Op::Reinterpret(input) => is_stored(input),
        op => matches!(op, Op::Stored(..)),
    }
}

/// The values of a small tensor.
fn read_all(expr: &Expr<'_>) -> Result<Vec<f64>> {
    let (wide, pool) = (expr.cast(DType::F64, Rules::default())?, Pool::default());
    let values = Opener { threads: 1, poll: &mut || Ok(()) }
        .open(&wide, None, Access::InOrder)
        .map(Values)?;
    let bytes = values.read(0..values.element_count(), &pool)?;
    values.check_unchanged()?;
    Ok(bytes.as_chunks().0.iter().map(|&bytes| f64::from_ne_bytes(bytes)).collect())
}
