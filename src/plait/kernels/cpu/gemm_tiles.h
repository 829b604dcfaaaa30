#pragma once

#include <cstdint>

#include "plait/kernels/cpu/gemm.h"

namespace plait::kernels {

// The most rows in a register tile.
inline constexpr int64_t kTileRows = 6;

// Packed columns. Within a panel, rows are `GemmTiles::panel_width` apart.
template <class T>
struct Panels {
  const T* data;
  int64_t stride;  // between panels
  int64_t columns;
};

// The parts of the matrix product that depend on the instruction set. Each runs on one thread.
template <class T>
struct GemmTiles {
  int64_t panel_width;
  // Copies a matrix in any layout to rows that are `stride` apart.
  void (*copy)(const Matrix<T>& source, T* destination, int64_t stride);
  // Writes one panel after another, padding the last with zeros.
  void (*pack)(const Matrix<T>& source, T* panels);
  // The rows of `a` must be contiguous.
  void (*multiply)(const Matrix<T>& a, const Panels<T>& b, const Destination<T>& c);
  // The same, and meanwhile it fetches `next`, whose rows must be contiguous too.
  void (*multiply_fetching)(const Matrix<T>& a, const Panels<T>& b, const Destination<T>& c,
                            const Matrix<T>& next);
};

template <class T>
const GemmTiles<T>& gemm_tiles();

}  // namespace plait::kernels
