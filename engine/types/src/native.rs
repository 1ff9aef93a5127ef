//! Reads a column by its width alone, so that one loop serves every type of that width.

use arrow::array::Array;
use arrow::buffer::ScalarBuffer;
use arrow::datatypes::ArrowNativeType;

/// The values of a fixed-width column, whichever Arrow type is laid over them.
pub fn native_values<T: ArrowNativeType>(array: &dyn Array) -> ScalarBuffer<T> {
    let data = array.to_data();
    ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len())
}
