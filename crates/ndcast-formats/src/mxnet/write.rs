//! Writing an MXNet list.

use ndcast_dtype::{ByteOrder, Code, DType, System};

use super::{DENSE, MAGIC, Mxnet, V2, V3};
use crate::error::Result;
use crate::warning::{Warning, WarningKind};
use crate::{Contents, Feed, Item, Names, Sink, WriteOptions, Writer};

const CPU: i32 = 1;

impl Writer for Mxnet {
    fn names(&self) -> Names {
        Names::NoneOrUnique
    }

    fn holds(&self, dtype: DType, _: &WriteOptions) -> bool {
        code(dtype).is_some()
    }

    fn check(&self, contents: &Contents<'_>, warnings: &mut Vec<Warning>) -> Result<()> {
        if let Some(item) = contents.items.iter().find(|item| needs_v3(item)) {
            let extents = item.shape.extents();
            warnings.push(Warning::new(WarningKind::Compatibility, format_args!(
                "a tensor of shape {extents:?} needs V3 records, which MXNet loads only in NumPy \
                 mode (`mx.npx.set_np()`)"
            )));
        }
        let only_in_2 = [DType::I16, DType::U16, DType::U32, DType::U64];
        for dtype in only_in_2 {
            if contents.items.iter().any(|item| item.dtype == dtype) {
                warnings.push(Warning::new(
                    WarningKind::Compatibility,
                    format_args!("MXNet 1.x cannot load a file with {dtype}; MXNet 2 can"),
                ));
            }
        }
        Ok(())
    }

    fn write(
        &self,
        contents: &Contents<'_>,
        sink: &mut dyn Sink,
        feed: &mut dyn Feed,
    ) -> Result<()> {
        let items = contents.items;
        // MXNet takes V2 in one mode and V3 in the other, so a file must not mix them.
        let version = if items.iter().any(needs_v3) { V3 } else { V2 };
        sink.put([MAGIC, 0, items.len() as u64].map(u64::to_le_bytes).as_flattened())?;
        for item in items {
            sink.put(&version.to_le_bytes())?;
            sink.put([DENSE, item.shape.rank() as i32].map(i32::to_le_bytes).as_flattened())?;
            for &extent in item.shape.extents() {
                sink.put(&(extent as u64).to_le_bytes())?;
            }
            let code = code(item.dtype).expect("the planner asked whether MXNet holds the dtype");
            sink.put([CPU, 0, code].map(i32::to_le_bytes).as_flattened())?;
            feed.copy(item, ByteOrder::Little, sink)?;
        }

        let names = || items.iter().filter_map(|item| item.name.as_deref());
        sink.put(&(names().count() as u64).to_le_bytes())?;
        for name in names() {
            sink.put(&(name.len() as u64).to_le_bytes())?;
            sink.put(name.as_bytes())?;
        }
        Ok(())
    }
}

fn needs_v3(item: &Item) -> bool {
    item.shape.rank() == 0 || item.shape.is_empty()
}

fn code(dtype: DType) -> Option<i32> {
    match System::Mxnet.code_of(dtype) {
        Ok(Code::Number(code)) => Some(code),
        _ => None,
    }
}
