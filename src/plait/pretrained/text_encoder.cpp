#include "plait/pretrained/text_encoder.h"

#include <utf8proc.h>

#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/linear.h"
#include "plait/ops/norms.h"
#include "plait/ops/segments.h"
#include "plait/ops/sequences.h"
#include "plait/ops/views.h"
#include "plait/pretrained/hub.h"

namespace plait::pretrained {
namespace {

using Mode = SentencePooling::Mode;
using Pieces = std::span<const text::Piece>;

constexpr int64_t kSpecialPieces = 2;
// Enough to hide the reading of the weights, while a layer's values still take only a few megabytes.
constexpr int64_t kPiecesInABatch = 1024;

TextEncoder read_text_encoder(const std::filesystem::path& folder) {
  const Checkpoint checkpoint = read_checkpoint(folder);
  return {text::Subwords::read(folder), std::make_shared<nn::Encoder>(checkpoint.options, checkpoint.body),
          read_sentence_pooling(folder, checkpoint.options)};
}

// Text that is not UTF-8 stays as it is, for the tokenizer to refuse.
std::string in_lower_case(const std::string& text) {
  if (io::find_invalid_utf8(text) != std::string::npos) return text;
  std::string lower;
  for (std::string_view rest = text; !rest.empty();) {
    const int32_t code_point = io::take_code_point(rest);
    io::append_code_point(lower, utf8proc_tolower(code_point));
    if (code_point == U'İ') io::append_code_point(lower, U'\u0307');  // its dot stays
  }
  return lower;
}

// How many of the pieces go into the next window. Windows are about equally long, and end between words.
int64_t next_window(Pieces pieces, int64_t room) {
  const int64_t left = std::ssize(pieces);
  if (left <= room) return left;
  const int64_t even = divide_up(left, divide_up(left, room));
  for (int64_t cut = even; cut > even / 2; --cut) {
    if (pieces[cut].word != pieces[cut - 1].word) return cut;
  }
  return even;
}

class Batch {
 public:
  explicit Batch(const text::Subwords& subwords) : begin_(subwords.begin()), end_(subwords.end()) {}

  int64_t size() const { return std::ssize(ids_); }
  void add(Pieces pieces) {
    ids_.push_back(begin_);
    for (const text::Piece& piece : pieces) ids_.push_back(piece.id);
    ids_.push_back(end_);
    lengths_.push_back(std::ssize(pieces) + kSpecialPieces);
  }
  // Leaves it empty.
  Ragged take() { return {asarray(std::exchange(ids_, {})), Layout(std::exchange(lengths_, {}))}; }

 private:
  int64_t begin_, end_;
  std::vector<int64_t> ids_;
  std::vector<int64_t> lengths_;
};

Tensor pooled(const Ragged& rows, Mode mode) {
  return mode == Mode::mean ? segment_mean(rows) : mode == Mode::first ? first_rows(rows) : segment_max(rows);
}

// `shares` gives each window's part of the pieces of its text.
Tensor joined(const Ragged& windows, const std::vector<float>& shares, Mode mode) {
  if (windows.layout().rows() == windows.layout().sequences()) return windows.values();
  if (mode == Mode::max) return segment_max(windows);
  const Tensor column = to_device(asarray(shares, {std::ssize(shares), 1}), windows.values().device());
  return segment_sum(windows.with(windows.values() * column));
}

}  // namespace

TextEncoder::TextEncoder(const std::string& name_or_folder)
    : TextEncoder(read_text_encoder(find_checkpoint(name_or_folder, Purpose::sentence_embeddings))) {}

TextEncoder::TextEncoder(text::Subwords subwords, std::shared_ptr<nn::Encoder> body, SentencePooling pooling)
    : subwords_(std::move(subwords)), body_(std::move(body)), pooling_(std::move(pooling)) {
  if (!body_) fail("TextEncoder: the body is null");
  const nn::EncoderOptions& options = body_->options();
  if (subwords_.size() > options.vocabulary_size) {
    fail("TextEncoder: the tokenizer has {} pieces, but the model has rows for only {}", subwords_.size(),
         options.vocabulary_size);
  }
  if (pooling_.window <= kSpecialPieces || pooling_.window > options.positions)
    fail("TextEncoder: expected a window of 3 to {} pieces, got {}", options.positions, pooling_.window);
}

Ragged TextEncoder::ids(std::span<const std::string> texts) const {
  Batch batch(subwords_);
  std::vector<text::Piece> pieces;
  for (const std::string& text : texts) {
    pieces.clear();
    subwords_.split(pooling_.lowers_case ? in_lower_case(text) : text, pieces);
    batch.add(pieces);
  }
  return batch.take();
}

Tensor TextEncoder::embed(std::span<const std::string> texts) const {
  nn::Context context;
  Batch batch(subwords_);
  Tensors rows;
  const auto run_batch = [&] { rows.push_back(pooled((*body_)(batch.take(), context), pooling_.mode)); };

  std::vector<int64_t> window_counts;
  std::vector<float> shares;
  std::vector<text::Piece> pieces;
  for (const std::string& text : texts) {
    pieces.clear();
    const std::string whole = pooling_.prompt + text;
    subwords_.split(pooling_.lowers_case ? in_lower_case(whole) : whole, pieces);
    window_counts.push_back(0);
    Pieces rest = pieces;
    do {
      const int64_t size = next_window(rest, pooling_.window - kSpecialPieces);
      if (batch.size() >= kPiecesInABatch) run_batch();
      batch.add(rest.first(size));
      rest = rest.subspan(size);
      ++window_counts.back();
      shares.push_back(pieces.empty() ? 1 : static_cast<float>(size) / static_cast<float>(pieces.size()));
    } while (!rest.empty());
  }
  run_batch();

  Tensor result = joined({concatenate(rows, 0), Layout(window_counts)}, shares, pooling_.mode);
  const auto here = [&](const Tensor& x) { return x ? to_device(x, result.device()) : x; };
  for (const DenseLayer& layer : pooling_.layers)
    result = linear(result, here(layer.weight), here(layer.bias), layer.activation);
  return pooling_.normalizes ? normalize(result) : result;
}

}  // namespace plait::pretrained
