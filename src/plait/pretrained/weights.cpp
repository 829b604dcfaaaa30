#include "plait/pretrained/weights.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/threads.h"
#include "plait/io/text.h"
#include "plait/kernels/cpu/narrow_loops.h"
#include "plait/kernels/narrow.h"
#include "plait/ops/elementwise.h"
#include "plait/pretrained/files.h"

namespace plait::pretrained {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_for_lack_of_weights(const fs::path& folder) {
  for (const char* pickle : {"pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    if (!is_file(folder / pickle)) continue;
    fail<FileError>(
        "{}: the weights are a pickle, {}, which plait never reads because it can run code; save the model "
        "as safetensors, as Transformers' save_pretrained does",
        folder.string(), pickle);
  }
  fail<FileError>("{}: expected the weights in {}, but there is no such file", folder.string(), kWeightsFile);
}

// In bands, so that a narrow table is never widened whole.
bool is_finite(const Tensor& x) {
  const int64_t rows = x.shape(0);
  const int64_t band = divide_up(int64_t{1} << 18, x.size() / rows);
  for (int64_t first = 0; first < rows; first += band) {
    const Tensor values = kernels::widened(kernels::rows_between(x, first, std::min(first + band, rows)));
    if (!std::isfinite(kernels::largest_magnitude(values.data<float>(), values.size()))) return false;
  }
  return true;
}

// Row r of `matrix` becomes column `first_column` + r of `result`. A tile is a cache line wide each way.
void write_transposed(const Tensor& matrix, const Tensor& result, int64_t first_column) {
  constexpr int64_t kTile = 16;
  const int64_t rows = matrix.shape(0);
  const int64_t columns = matrix.shape(1);
  const int64_t stride = result.shape(1);
  const float* from = matrix.data<float>();
  float* to = result.mutable_data<float>() + first_column;
  parallel_ranges(columns, kTile, [&](int64_t first, int64_t last) {
    for (int64_t top = 0; top < rows; top += kTile) {
      const int64_t bottom = std::min(top + kTile, rows);
      for (int64_t column = first; column < last; ++column) {
        for (int64_t row = top; row < bottom; ++row) to[column * stride + row] = from[row * columns + column];
      }
    }
  });
}

}  // namespace

Weights::Weights(const fs::path& folder) {
  const std::vector<fs::path> files = weight_files(folder);
  if (files.empty()) fail_for_lack_of_weights(folder);
  source_ = (files.size() == 1 ? files[0] : folder).string();
  for (const fs::path& file : files) {
    for (io::StoredTensor& tensor : io::list_safetensors(file)) {
      std::string name = tensor.name;
      // The first checkpoints of BERT kept TensorFlow's names.
      if (name.ends_with("LayerNorm.gamma")) name.replace(name.rfind('.'), name.size(), ".weight");
      if (name.ends_with("LayerNorm.beta")) name.replace(name.rfind('.'), name.size(), ".bias");
      if (!stored_.emplace(name, std::move(tensor)).second)
        fail<FileError>("{}: the tensor {} is there twice", source_, io::in_quotes(name));
    }
  }
}

const io::StoredTensor& Weights::checked(const std::string& name, const Shape& shape) const {
  const auto found = stored_.find(name);
  if (found == stored_.end()) fail<FileError>("{}: the tensor '{}' is missing", source_, name);
  const io::StoredTensor& stored = found->second;
  if (!is_floating(stored.spec.dtype) || stored.format == NumberFormat::int8)
    fail<FileError>("{}: expected floating-point numbers in '{}', got whole ones", source_, name);
  if (stored.spec.shape != shape) {
    fail<FileError>("{}: {} calls for the shape {} in '{}', but it has {}", source_, kConfigFile,
                    to_string(shape), name, to_string(stored.spec.shape));
  }
  return stored;
}

Tensor Weights::read(const std::string& name, const Shape& shape) const {
  Tensor value = checked(name, shape).read();
  if (value.dtype() != DType::float32) value = astype(value, DType::float32);
  if (!is_finite(value))
    fail<FileError>("{}: the tensor '{}' is damaged: some of its values are not finite", source_, name);
  return value;
}

DenseLayer Weights::read_dense(const std::vector<std::string>& names, int64_t inputs, int64_t outputs,
                               Activation activation, bool has_bias) const {
  NumberFormat format = checked(names[0] + ".weight", {outputs, inputs}).format;
  const Tensor weight = Tensor::empty({{inputs, std::ssize(names) * outputs}});
  std::vector<float> bias;
  for (int64_t column = 0; const std::string& name : names) {
    if (checked(name + ".weight", {outputs, inputs}).format != format) format = NumberFormat::float32;
    write_transposed(kernels::widened(read(name + ".weight", {outputs, inputs})), weight, column);
    column += outputs;
    if (has_bias)
      std::ranges::copy(read(name + ".bias", {outputs}).to_vector<float>(), std::back_inserter(bias));
  }
  return {kernels::narrowed(weight, format), has_bias ? asarray(bias) : Tensor(), activation};
}

}  // namespace plait::pretrained
