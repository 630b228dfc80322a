//! The expression itself, which only describes a tensor.

use std::fmt;
use std::sync::Arc;

use ndcast_dtype::{ByteOrder, DType};
use ndcast_quant::formula::{Formula, Part, Zeros};
use ndcast_quant::gguf::{BlockDecoder, TensorType};
use ndcast_shape::{Layout, Order, Shape};

use crate::cast::{Cast, Rules};
use crate::error::{Error, Result};
use crate::nodes::{Factor, stored_shape};
use crate::storage::Storage;

/// A tensor that is worked out when it is read. A clone shares it.
#[derive(Clone)]
pub struct Expr<'a>(Arc<Node<'a>>);

struct Node<'a> {
    dtype: DType,
    shape: Shape,
    op: Op<'a>,
}

pub(crate) enum Op<'a> {
    Stored(Box<dyn Storage + 'a>, ByteOrder),
    /// The same bytes, with another dtype or shape.
    Reinterpret(Expr<'a>),
    /// The layout counts the elements of the input, in C order.
    View(Expr<'a>, Box<Layout>),
    Cast(Expr<'a>, Cast),
    Decode(Box<Formula<Expr<'a>>>),
    Blocks(Expr<'a>, TensorType, Box<BlockDecoder>),
    /// The values, and their factors.
    Affine([Expr<'a>; 2], Factor),
    Map(Expr<'a>, Box<dyn Fn(f64) -> f64 + Send + Sync>),
    Concat(Vec<Expr<'a>>),
    /// Each chunk, and the positions of its elements.
    Chunks(Vec<(Layout, Expr<'a>)>),
    /// The values, the two matrices, and the scale of their product.
    AddProduct([Expr<'a>; 3], f64),
    /// The values, the matrix that is measured, and the lengths that it should have.
    Lengths([Expr<'a>; 3], Factor),
}

impl<'a> Expr<'a> {
    fn new(dtype: DType, shape: Shape, op: Op<'a>) -> Self {
        Self(Arc::new(Node { dtype, shape, op }))
    }

    /// Elements that lie in `storage` in C order. It must hold them all.
    pub fn stored(
        storage: impl Storage + 'a,
        dtype: DType,
        shape: Shape,
        byte_order: ByteOrder,
    ) -> Self {
        Self::new(dtype, shape, Op::Stored(Box::new(storage), byte_order))
    }

    /// The values of a quantised weight of this `shape`, as `f64`, in which they are exact. Its
    /// tensors must hold just what the formula needs.
    ///
    /// # Errors
    /// If a tensor that is stored transposed has too few or too many elements.
    pub fn decode(mut formula: Formula<Self>, shape: Shape) -> Result<Self> {
        let (size, grid) = (formula.size, formula.grid());
        let zeros = match &mut formula.zeros {
            Zeros::Stored(part) | Zeros::LessOne(part, _) => Some(part),
            Zeros::None | Zeros::Constant(_) => None,
        };
        let of_blocks = [&mut formula.scales].into_iter().chain(zeros).chain(&mut formula.biases);
        for (part, [_, rows, cols]) in
            of_blocks.map(|part| (part, grid)).chain([(&mut formula.codes, size)])
        {
            let Part { tensor, arrangement, is_transposed: is_transposed @ true, .. } = part else {
                continue;
            };
            let [rows, cols] = stored_shape(*arrangement, [rows, cols]);
            *tensor = tensor.reinterpret(tensor.dtype(), Shape::new([cols, rows])?)?.transpose()?;
            *is_transposed = false;
        }
        Ok(Self::new(DType::F64, shape, Op::Decode(Box::new(formula))))
    }

    /// The values of a tensor of this `shape` whose GGUF blocks these bytes are, as `f32`.
    ///
    /// # Errors
    /// If the type has no decoder, or none for scales in this byte order.
    pub fn decode_blocks(
        &self,
        tensor_type: TensorType,
        byte_order: ByteOrder,
        shape: Shape,
    ) -> Result<Self> {
        let decoder = BlockDecoder::new(tensor_type, DType::F32)?.byte_order(byte_order)?;
        Ok(Self::new(DType::F32, shape, Op::Blocks(self.clone(), tensor_type, Box::new(decoder))))
    }

    /// That of the elements.
    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// The extents.
    pub fn shape(&self) -> &Shape {
        &self.0.shape
    }

    pub(crate) fn op(&self) -> &Op<'a> {
        &self.0.op
    }

    /// The same bytes as another dtype, or in another shape.
    ///
    /// # Errors
    /// If they would be more or fewer.
    pub fn reinterpret(&self, dtype: DType, shape: Shape) -> Result<Self> {
        if (dtype, &shape) == (self.dtype(), self.shape()) {
            return Ok(self.clone());
        }
        let size =
            |dtype: DType, shape: &Shape| dtype.storage_len_u64(shape.element_count() as u64);
        if size(dtype, &shape) != size(self.dtype(), self.shape()) {
            return Err(Error::Contradiction(format!(
                "{self:?} is not the size of {dtype} {:?}",
                shape.extents()
            )));
        }
        Ok(Self::new(dtype, shape, Op::Reinterpret(self.clone())))
    }

    /// The elements that `pick` takes out of their layout: a slice, say, or a permutation.
    ///
    /// # Errors
    /// If `pick` fails, or reaches outside the tensor.
    pub fn view(
        &self,
        pick: &dyn Fn(Layout) -> Result<Layout, ndcast_shape::Error>,
    ) -> Result<Self> {
        let (input, layout) = match self.op() {
            // Only what is picked is cast, and a view of a view is one view.
            Op::Cast(input, cast) => {
                let picked = input.view(pick)?;
                return Ok(Self::new(
                    self.dtype(),
                    picked.shape().clone(),
                    Op::Cast(picked, *cast),
                ));
            }
            Op::View(input, layout) => (input, pick((**layout).clone())?),
            _ => (self, pick(Layout::contiguous(self.shape().clone(), Order::C))?),
        };
        let (count, shape) = (input.shape().element_count(), layout.shape().clone());
        layout.check_bounds(count)?;
        if layout.is_contiguous(Order::C) && shape.element_count() == count {
            return input.reinterpret(input.dtype(), shape);
        }
        Ok(Self::new(self.dtype(), shape, Op::View(input.clone(), Box::new(layout))))
    }

    /// The tensor with its last two axes swapped.
    ///
    /// # Errors
    /// If it has fewer than two.
    pub fn transpose(&self) -> Result<Self> {
        self.view(&|layout| layout.swap_axes(-1, -2))
    }

    /// The values as `dtype`.
    ///
    /// # Errors
    /// If there is no such cast, or none with the rules' rounding.
    pub fn cast(&self, dtype: DType, rules: Rules) -> Result<Self> {
        let cast = Cast::new(self.dtype(), dtype, rules)?;
        Ok(match cast.keeps_bytes() {
            true => self.clone(),
            false => Self::new(dtype, self.shape().clone(), Op::Cast(self.clone(), cast)),
        })
    }

    /// A function of each value, as `f64`.
    ///
    /// # Errors
    /// If the values are complex.
    pub fn map(&self, function: impl Fn(f64) -> f64 + Send + Sync + 'static) -> Result<Self> {
        let wide = self.cast(DType::F64, Rules::default())?;
        Ok(Self::new(DType::F64, self.shape().clone(), Op::Map(wide, Box::new(function))))
    }

    /// The `parts` one after another along their first axis.
    ///
    /// # Errors
    /// If there are none, they have 4-bit elements, or they differ in dtype or in another axis.
    pub fn concat(parts: Vec<Self>) -> Result<Self> {
        let row = |part: &Self| Some((part.dtype(), part.shape().extents().get(1..)?.to_vec()));
        let first = parts.first().and_then(row).filter(|first| {
            first.0.bits() >= 8 && parts.iter().all(|it| row(it).as_ref() == Some(first))
        });
        let (dtype, row) = first
            .ok_or_else(|| Error::Contradiction(format!("these cannot be joined: {parts:?}")))?;
        let count =
            parts.iter().map(|part| part.shape().extents()[0]).fold(0, usize::saturating_add);
        Ok(Self::new(dtype, Shape::new([&[count], &row[..]].concat())?, Op::Concat(parts)))
    }

    /// The values with `factors` applied to them, as `f64`.
    ///
    /// # Errors
    /// If the number of factors does not suit the shape, or either is complex.
    pub fn scale(&self, factors: Self, factor: Factor) -> Result<Self> {
        self.check_factors(&factors, factor)?;
        let wide = self.cast(DType::F64, Rules::default())?;
        Ok(Self::new(DType::F64, self.shape().clone(), Op::Affine([wide, factors], factor)))
    }

    /// The values, as `f64`, times the factors that would give the rows of `measured` these Euclidean
    /// `lengths`; or its columns, if `by_column`. A row is all that follows the first axis.
    ///
    /// # Errors
    /// If the shapes or the number of lengths do not fit, or a tensor is complex.
    pub fn scale_to_lengths(
        &self,
        measured: &Self,
        lengths: Self,
        by_column: bool,
    ) -> Result<Self> {
        let factor = if by_column { Factor::MultipliesColumn } else { Factor::MultipliesPart };
        self.check_factors(&lengths, factor)?;
        let wide = |expr: &Self| expr.cast(DType::F64, Rules::default());
        let measured = wide(measured)?.reinterpret(DType::F64, self.shape().clone())?;
        let op = Op::Lengths([wide(self)?, measured, lengths], factor);
        Ok(Self::new(DType::F64, self.shape().clone(), op))
    }

    /// The values plus `scale` times the product of two matrices, which has as many elements, in C order.
    /// It is worked out in `f32`, unless the values are `f64`.
    ///
    /// # Errors
    /// If the shapes do not fit, a matrix is empty, or a tensor is complex.
    pub fn add_product(&self, left: &Self, right: &Self, scale: f64) -> Result<Self> {
        let count = self.shape().element_count();
        let fits = matches!(
            (left.shape().extents(), right.shape().extents()),
            (&[rows, rank], &[inner, columns])
                if rank == inner && rank > 0 && count > 0 && rows.checked_mul(columns) == Some(count)
        );
        if !fits {
            return Err(Error::Contradiction(format!(
                "the product of {left:?} and {right:?} does not fit {self:?}"
            )));
        }
        let dtype = if self.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
        let wide = |expr: &Self| expr.cast(dtype, Rules::default());
        let op = Op::AddProduct([wide(self)?, wide(left)?, right.clone()], scale);
        Ok(Self::new(dtype, self.shape().clone(), op))
    }

    /// A tensor made of `chunks`, each given with the index of its first element. They must not overlap.
    ///
    /// # Errors
    /// If a chunk has another dtype or reaches outside the tensor, they have more or fewer elements than
    /// it has, or those have 4 bits.
    pub fn assemble(dtype: DType, shape: Shape, chunks: Vec<(&[usize], Self)>) -> Result<Self> {
        let counts = chunks.iter().map(|(_, chunk)| chunk.shape().element_count());
        let is_like = |(start, chunk): &(&[usize], Self)| {
            chunk.dtype() == dtype && [start.len(), chunk.shape().rank()] == [shape.rank(); 2]
        };
        if dtype.bits() < 8
            || !chunks.iter().all(is_like)
            || counts.fold(0, usize::saturating_add) != shape.element_count()
        {
            return Err(Error::Contradiction(format!("these do not fill {shape}: {chunks:?}")));
        }
        let mut placed = Vec::new();
        for (start, chunk) in chunks.into_iter().filter(|(_, chunk)| !chunk.shape().is_empty()) {
            let mut place = Layout::contiguous(shape.clone(), Order::C);
            for (axis, (&start, &len)) in (0..).zip(start.iter().zip(chunk.shape().extents())) {
                place = place.narrow(axis, start..start.saturating_add(len))?;
            }
            placed.push((place, chunk));
        }
        Ok(match &placed[..] {
            [(_, only)] => only.clone(),
            _ => Self::new(dtype, shape, Op::Chunks(placed)),
        })
    }

    fn check_factors(&self, factors: &Self, factor: Factor) -> Result<()> {
        let count = factors.shape().element_count();
        let fits = match factor {
            Factor::MultipliesPart => {
                count > 0 && self.shape().element_count().is_multiple_of(count)
            }
            Factor::DividesColumn | Factor::MultipliesColumn => {
                self.shape().extents().last() == Some(&count)
            }
        };
        if !fits {
            return Err(Error::Contradiction(format!("{count} factors do not fit {self:?}")));
        }
        Ok(())
    }
}

impl fmt::Debug for Expr<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.dtype(), self.shape().extents())
    }
}
