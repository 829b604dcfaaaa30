#include "plait/tasks/training/piece_table.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plait/core/interrupt.h"
#include "plait/data/corpus.h"
#include "plait/io/text.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/norms.h"
#include "plait/ops/random.h"
#include "plait/ops/reductions.h"
#include "plait/ops/sorting.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

constexpr int kPowerIterations = 40;
constexpr double kLeastShareLeft = 1e-5;  // of a row's length; less is rounding
constexpr int64_t kWordsAtOnce = 128;
constexpr size_t kLeastBytesOfAWord = 2;

// By Gram and Schmidt. A row that depends on those before it becomes zero.
Tensor orthonormal_rows(const Tensor& matrix) {
  const int64_t width = matrix.shape(1);
  std::vector<double> values = matrix.to_vector<double>();
  const auto dot = [&](const double* a, const double* b) { return std::inner_product(a, a + width, b, 0.0); };
  for (double* row = values.data(); row != values.data() + values.size(); row += width) {
    const double before = std::sqrt(dot(row, row));
    for (const double* earlier = values.data(); earlier != row; earlier += width) {
      const double shared = dot(row, earlier);
      for (int64_t column = 0; column < width; ++column) row[column] -= shared * earlier[column];
    }
    const double length = std::sqrt(dot(row, row));
    const double factor = length > kLeastShareLeft * before ? 1 / length : 0;
    for (int64_t column = 0; column < width; ++column) row[column] *= factor;
  }
  return astype(asarray(values, matrix.shape()), DType::float32);
}

bool is_letters(std::string_view text) {
  while (!text.empty()) {
    const utf8proc_category_t category = utf8proc_category(io::take_code_point(text));
    if (category < UTF8PROC_CATEGORY_LU || category > UTF8PROC_CATEGORY_ME) return false;
  }
  return true;
}

}  // namespace

Tensor piece_table(const Model& model) {
  const nn::Encoder* encoder = model.network.encoder();
  if (encoder == nullptr) return {};
  const Tensor table = to_device(*find(encoder->state(), "pieces.table"), Device::cpu);
  return take_rows(table, arange(model.vocabularies.encoder.value().subwords.size()));
}

Tensor principal_components(const Tensor& rows, int64_t width) {
  const Tensor centred = rows - mean(rows, 0);
  const Tensor scatter = matmul(transpose(centred), centred);
  Tensor axes = random::normal(random::key(0), {width, rows.shape(1)});
  for (int iteration = 0; iteration < kPowerIterations; ++iteration)
    axes = orthonormal_rows(matmul(axes, scatter));
  return matmul(centred, transpose(axes));
}

Thesaurus::Thesaurus(const Model& model) : model_(model) {
  if (!model.vocabularies.encoder) return;
  const text::Subwords& subwords = model.vocabularies.encoder->subwords;
  std::vector<int64_t> rows;
  std::vector<int32_t> pieces;
  for (int32_t id = 0; id < subwords.size(); ++id) {
    std::string_view word = subwords.piece(id);
    for (const std::string_view space : {"▁", "Ġ"}) {
      if (word.starts_with(space)) word.remove_prefix(space.size());
    }
    if (word.size() < kLeastBytesOfAWord || !is_letters(word)) continue;
    pieces.clear();
    subwords.split_word(word, pieces);
    if (pieces != std::vector{id}) continue;
    words_.emplace_back(word);
    rows.push_back(id);
  }
  if (!rows.empty()) directions_ = normalize(take_rows(piece_table(model), asarray(rows)));
}

std::vector<std::vector<int32_t>> Thesaurus::neighbours(std::span<const std::string> given,
                                                        int64_t count) const {
  std::vector<std::vector<int32_t>> found(given.size());
  if (words_.empty()) return found;
  const Tensor table = piece_table(model_);
  const int64_t nearest = std::min(count + 1, std::ssize(words_));
  for (int64_t first = 0; first < std::ssize(given); first += kWordsAtOnce) {
    check_interrupt();
    const auto some = given.subspan(first, std::min(kWordsAtOnce, std::ssize(given) - first));
    data::Sequences pieces;
    for (const std::string& word : some) {
      model_.vocabularies.encoder.value().subwords.split_word(word, pieces.ids);
      pieces.close_sequence();
    }
    const Ragged ids = pieces.gather();
    const Tensor likeness =
        matmul(segment_mean(ids.with(take_rows(table, ids.values()))), transpose(directions_));
    const auto [likenesses, indices] = top_k(likeness, nearest);
    const std::vector<int32_t> places = indices.to_vector<int32_t>();
    for (int64_t row = 0; row < std::ssize(some); ++row) {
      if (!is_letters(some[row])) continue;
      const std::string own = text::fold(some[row]);
      for (const int32_t place : std::span(places).subspan(row * nearest, nearest)) {
        if (text::fold(words_[place]) != own) found[first + row].push_back(place);
      }
    }
  }
  return found;
}

}  // namespace plait
