#include "plait/tasks/inference/engine.h"

#include <utf8proc.h>

#include <algorithm>

#include "plait/core/interrupt.h"
#include "plait/io/text.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/views.h"

namespace plait::inference {
namespace {

using data::kNoId;

// In the word cache: one as the vocabulary lists it, and one with a capital, as in a name or at a sentence's
// start.
constexpr int64_t kKeysOfAWord = 2;

bool is_capitalized(std::string_view typed, std::string_view listed) {
  if (typed.empty() || listed.empty()) return false;
  const int32_t capital = utf8proc_toupper(io::take_code_point(listed));
  return io::take_code_point(typed) == capital && typed == listed;
}

// In one run of the graph. Callers count tokens, but a hash or a word of another script can be a hundred
// pieces.
constexpr int64_t kMostPieces = 2048;

}  // namespace

std::shared_ptr<const Engine> Engine::of(const Model& model) {
  const bool wide = std::ranges::count(model.recipe.layers, DType::float64, &LayerRecipe::dtype) > 0;
  if (model.network.device() != Device::cpu || !model.recipe.streams.empty() ||
      (wide && model.format != NumberFormat::int8))
    return nullptr;
  return std::make_shared<const Engine>(model);
}

template <class Use>
auto Engine::with_words(const Forms& forms, std::span<const int32_t> words, const Use& use) const {
  const auto key = [&](int32_t form) { return key_of(forms, form); };
  const auto read = [&](std::span<const int32_t> some) {
    return model_.network.inputs().arguments_of(forms.words(some, {std::ssize(some)}));
  };
  return use(deploy::Words{words, key, read});
}

Engine::Engine(const Model& model)
    : model_(model),
      reads_spelling_(model.recipe.reads(Feature::shape) || model.recipe.reads(Feature::characters) ||
                      model.recipe.reads(Feature::vector) || model.recipe.reads(Feature::subwords)),
      engine_(make_engine()) {}

deploy::Engine Engine::make_engine() const {
  const text::Lexicon& lexicon = model_.lexicon;
  Forms forms(model_);
  std::vector<int32_t> markers;
  for (const int32_t marker : {lexicon.begin(), lexicon.end()}) {
    if (marker != kNoId) markers.push_back(forms.add_marker(marker));
  }
  const deploy::PackingOptions options{
      model_.format == NumberFormat::int8 ? kernels::Precision::int8 : kernels::Precision::float32,
      kKeysOfAWord * (model_.vocabularies.fields[kWordsField].size() + 1), lexicon.begin() != kNoId,
      lexicon.end() != kNoId};
  return with_words(forms, markers, [&](const deploy::Words& words) {
    return deploy::Engine(model_.network.record(), options, words);
  });
}

// A word's row holds for its other spellings only if the model cannot tell them apart.
int64_t Engine::key_of(const Forms& forms, int32_t form) const {
  const int32_t word = forms.word(form);
  const int64_t key = kKeysOfAWord * (word + 1);
  if (!reads_spelling_) return key;
  if (word == kNoId) return -1;
  const std::string& typed = forms.spelling(form);
  const std::string& listed = model_.vocabularies.fields[kWordsField][word];
  if (typed == listed) return key;
  return is_capitalized(typed, listed) ? key + 1 : -1;
}

// Larger minibatches share more of their sentences' openings, and smaller ones stay in the caches. Those of a
// wide model must also stay small in memory, but repay reading its weights.
int64_t Engine::minibatch_tokens() const {
  constexpr int64_t kMostTokens = 2600;
  constexpr int64_t kLeastTokens = 250;
  constexpr int64_t kMostBytes = int64_t{8} << 20;
  std::vector<int64_t> counts(model_.network.inputs().signature().spaces.size(), kMostTokens);
  counts[deploy::kSequences] = kMostTokens / 10;
  const int64_t bytes = std::max(engine_.working_bytes(counts), kMostBytes);
  return std::max(kMostTokens * kMostBytes / bytes, kLeastTokens);
}

// So a long text needs little more memory than its scores.
std::vector<Ragged> Engine::scores_in_parts(const Forms& forms, const data::Sequences& words,
                                            const Layout& pieces) const {
  std::vector<Tensors> parts(model_.recipe.heads.size());
  for (int64_t next = 0; next < words.size();) {
    check_interrupt();
    std::vector<int64_t> part = {next++};
    while (next < words.size() &&
           pieces.start(next) + pieces.length(next) - pieces.start(part[0]) <= kMostPieces)
      part.push_back(next++);
    for (size_t head = 0; const Ragged& own : scores(forms, words.select(part), MarkerScores::wanted))
      parts[head++].push_back(own.values());
  }
  std::vector<Ragged> joined;
  joined.reserve(parts.size());
  for (size_t head = 0; head < parts.size(); ++head) {
    joined.emplace_back(concatenate(parts[head]), model_.target(head).per == Per::token
                                                      ? Layout::from_offsets(asarray(words.offsets))
                                                      : Layout::uniform(words.size(), 1));
  }
  return joined;
}

std::vector<Ragged> Engine::scores(const Forms& forms, const data::Sequences& words,
                                   MarkerScores markers) const {
  if (const std::optional<Windows> windows = forms.windows_of(words)) {
    std::vector<Ragged> stitched = scores(forms, windows->tokens, MarkerScores::wanted);
    for (size_t head = 0; head < stitched.size(); ++head)
      stitched[head] = windows->stitching(stitched[head], model_.target(head).per);
    return stitched;
  }
  const Recipe& recipe = model_.recipe;
  Batch batch{.layout = Layout::from_offsets(asarray(words.offsets))};
  forms.add_context(words, batch);
  if (const std::optional<Ragged>& pieces = batch[Feature::pieces];
      pieces && pieces->layout().rows() > kMostPieces && words.size() > 1)
    return scores_in_parts(forms, words, pieces->layout());
  const Tensors matrices = with_words(forms, words.ids, [&](const deploy::Words& tokens) {
    return engine_.run(model_.network.inputs().arguments_of(batch), tokens, markers == MarkerScores::wanted);
  });
  std::vector<Ragged> scores;
  scores.reserve(matrices.size());
  for (size_t head = 0; head < matrices.size(); ++head) {
    // A head in float64 has its transitions in that type.
    const LayerRecipe& layer = recipe.layers[recipe.heads[head].layer];
    scores.emplace_back(astype(matrices[head], layer.dtype),
                        layer.per == Per::token ? batch.layout : Layout::uniform(words.size(), 1));
  }
  return scores;
}

}  // namespace plait::inference
