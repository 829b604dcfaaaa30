#include "plait/kernels/rows.h"

#include <algorithm>

#include "plait/core/strided.h"
#include "plait/core/threads.h"
#include "plait/kernels/backends.h"
#include "plait/kernels/cpu/row_adder.h"
#include "plait/kernels/narrow.h"

namespace plait::kernels {
namespace {

int64_t row_width(const Tensor& table) { return element_count(table.shape().without(0)); }

// Calls `body(element of indices, element of the table)` for the part of each that has one outer position.
template <class Body>
void for_each_index(const Tensor& indices, int64_t table_length, int64_t outer, const Body& body) {
  const int64_t length = indices.shape()[1];
  const int64_t inner = indices.shape()[2];
  const auto* index = indices.data<int64_t>();
  for (int64_t at = outer * length * inner, end = at + length * inner; at < end;) {
    for (int64_t i = 0; i < inner; ++i, ++at) {
      body(at, index[at] < 0 ? -1 : (outer * table_length + index[at]) * inner + i);
    }
  }
}

void take_narrow_rows(const Narrow& table, std::span<const int64_t> indices, float* output) {
  const int64_t width = table.matrix().columns;
  parallel_ranges(std::ssize(indices), rows_per_chunk(width), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      if (indices[i] < 0) {
        std::fill_n(output + i * width, width, 0);
      } else {
        table.widen_rows(indices[i], indices[i] + 1, output + i * width);
      }
    }
  });
}

}  // namespace

void cpu::add_rows(const Tensor& values, std::span<const int64_t> places, const Tensor& sums) {
  const int64_t width = sums.shape(1);
  visit(values.dtype(), [&]<class T>() {
    T* output = sums.mutable_data<T>();
    std::fill_n(output, sums.size(), T{0});
    const T* row = values.data<T>();
    const RowAdder<T> add_to;
    for (const int64_t place : places) {
      if (place >= 0) add_to(output + place * width, row, width);
      row += width;
    }
  });
}

void cpu::write_rows(const RowSet& rows, std::byte* table) {
  rows.write_range(0, rows.table_rows() * rows.values().shape(1), table);
}

void cpu::take_rows(const Tensor& table, const Tensor& indices, const Tensor& result) {
  if (result.size() == 0) return;
  if (const Narrow* narrow = Narrow::of(table)) {
    return take_narrow_rows(*narrow, std::span(indices.data<int64_t>(), indices.size()),
                            result.mutable_data<float>());
  }
  const int64_t width = row_width(table);
  const int64_t row_bytes = width * size_of(table.dtype());
  const StridedReader reader(table, table.shape());
  const auto* index = indices.data<int64_t>();
  const std::byte* packed = table.is_contiguous() ? table.bytes() : nullptr;
  std::byte* output = result.mutable_bytes();
  parallel_ranges(indices.size(), rows_per_chunk(width), [&](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) {
      if (index[i] < 0) {
        std::fill_n(output + i * row_bytes, row_bytes, std::byte{0});
      } else if (packed != nullptr) {
        std::copy_n(packed + index[i] * row_bytes, row_bytes, output + i * row_bytes);
      } else {
        reader.copy(index[i] * width, width, output + i * row_bytes);
      }
    }
  });
}

void cpu::gather(const Tensor& table, const Tensor& indices, const Tensor& result) {
  if (result.size() == 0) return;
  visit(table.dtype(), [&]<class T>() {
    const T* input = table.data<T>();
    T* output = result.mutable_data<T>();
    parallel_ranges(indices.shape(0), rows_per_chunk(row_width(indices)), [&](int64_t first, int64_t last) {
      for (int64_t outer = first; outer < last; ++outer) {
        for_each_index(indices, table.shape()[1], outer,
                       [&](int64_t to, int64_t from) { output[to] = from < 0 ? T{0} : input[from]; });
      }
    });
  });
}

void cpu::scatter_add(const Tensor& values, const Tensor& indices, const Tensor& table) {
  if (table.size() == 0) return;
  const int64_t width = row_width(table);
  visit(table.dtype(), [&]<class T>() {
    const T* input = values.data<T>();
    T* output = table.mutable_data<T>();
    parallel_ranges(table.shape(0), rows_per_chunk(width + row_width(indices)),
                    [&](int64_t first, int64_t last) {
                      std::fill(output + first * width, output + last * width, T{0});
                      for (int64_t outer = first; outer < last; ++outer) {
                        for_each_index(indices, table.shape()[1], outer, [&](int64_t from, int64_t to) {
                          if (to >= 0) output[to] = static_cast<T>(output[to] + input[from]);
                        });
                      }
                    });
  });
}

}  // namespace plait::kernels
