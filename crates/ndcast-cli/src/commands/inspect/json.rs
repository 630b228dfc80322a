//! The listing as JSON. Each tensor is described as it is written, so that little is held.

use ndcast::DType;
use ndcast::io::{Format, QuantizedWeight, Stats};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::{Listings, bytes, totals};
use crate::text::Number;

#[derive(Serialize)]
struct Tensor<'c> {
    part: &'c str,
    key: &'c str,
    name: Option<&'c str>,
    dtype: Option<&'static str>,
    type_name: &'c str,
    shape: &'c [usize],
    bytes: Option<u64>,
    shard: Option<&'c str>,
    compression: Option<&'c str>,
    unconvertible: Option<&'c str>,
    stats: Option<Values>,
}

#[derive(Serialize)]
struct Values {
    min: Option<Number>,
    max: Option<Number>,
    zeros: u64,
    nans: u64,
    infinities: u64,
    histogram: Vec<Bin>,
    fits: Vec<&'static str>,
    fits_exactly: Vec<&'static str>,
}

#[derive(Serialize)]
struct Bin {
    from: Number,
    to: Number,
    count: u64,
}

#[derive(Serialize)]
struct Weight<'c> {
    part: &'c str,
    name: &'c str,
    convention: &'c str,
    scheme: Option<&'c str>,
    shape: Option<&'c [usize]>,
    block: Option<[usize; 2]>,
    keys: Vec<&'c str>,
    undecodable: Option<&'c str>,
}

/// A list whose items are made one at a time.
struct Each<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

impl Serialize for Listings<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (listings, checkpoint) = (self.0.iter(), self.0[0].checkpoint);
        let listed = listings.clone().flat_map(|listing| &listing.tensors);
        let tensors = listings
            .clone()
            .flat_map(|listing| listing.tensors.iter().map(move |it| (listing, it)));
        let weights = listings
            .clone()
            .flat_map(|listing| listing.weights.iter().map(|it| weight(&listing.part, it)));
        let warnings = listings.flat_map(|listing| listing.checkpoint.warnings());
        let tensors = tensors.map(|(listing, tensor)| Tensor {
            part: &listing.part,
            key: tensor.entry.key(),
            name: tensor.entry.name(),
            dtype: tensor.entry.dtype().map(DType::name),
            type_name: tensor.entry.type_name(),
            shape: tensor.entry.shape().extents(),
            bytes: tensor.bytes(),
            shard: listing.checkpoint.shard_of(tensor.entry),
            compression: tensor.entry.compression(),
            unconvertible: tensor.entry.unconvertible(),
            stats: tensor.stats.as_deref().map(values),
        });
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("format", &checkpoint.format().map(Format::name))?;
        map.serialize_entry("version", &checkpoint.version())?;
        map.serialize_entry("bytes", &bytes(listed.clone()))?;
        map.serialize_entry("metadata", checkpoint.metadata())?;
        map.serialize_entry("warnings", &Each(warnings.map(ToString::to_string)))?;
        map.serialize_entry("networks", &checkpoint.networks())?;
        map.serialize_entry("tensors", &Each(tensors))?;
        map.serialize_entry("dtypes", &totals(listed))?;
        map.serialize_entry("quantized", &Each(weights))?;
        map.end()
    }
}

fn weight<'c>(part: &'c str, weight: &'c QuantizedWeight) -> Weight<'c> {
    Weight {
        part,
        name: weight.name(),
        convention: weight.convention(),
        scheme: weight.scheme(),
        shape: weight.shape().map(|shape| shape.extents()),
        block: weight.block(),
        keys: weight.keys().collect(),
        undecodable: weight.undecodable(),
    }
}

/// The least and the greatest finite value.
pub(super) fn range(stats: &Stats) -> Option<(Number, Number)> {
    let integers = stats
        .integer_range()
        .map(|range| (Number::Integer(*range.start()), Number::Integer(*range.end())));
    integers.or_else(|| {
        stats.range().map(|range| (Number::Real(*range.start()), Number::Real(*range.end())))
    })
}

fn values(stats: &Stats) -> Values {
    let (min, max) = range(stats).unzip();
    let bins = stats.histogram().map(|(range, count)| Bin {
        from: Number::Real(range.start),
        to: Number::Real(range.end),
        count,
    });
    Values {
        min,
        max,
        zeros: stats.zero_count(),
        nans: stats.nan_count(),
        infinities: stats.infinity_count(),
        histogram: bins.collect(),
        fits: stats.fits().map(DType::name).collect(),
        fits_exactly: stats.fits_exactly().map(DType::name).collect(),
    }
}
