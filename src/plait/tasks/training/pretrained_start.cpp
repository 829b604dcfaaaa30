#include "plait/tasks/training/pretrained_start.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/interrupt.h"
#include "plait/core/strided.h"
#include "plait/data/minibatches.h"
#include "plait/io/text.h"
#include "plait/nn/cosine.h"
#include "plait/ops/creation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/norms.h"
#include "plait/ops/random.h"
#include "plait/ops/views.h"
#include "plait/pretrained/hub.h"

namespace plait {
namespace {

constexpr int64_t kMostOfALabel = 20;
constexpr int64_t kMinibatchTokens = 500;

// Those in which a label from `first_new` on is still short of examples, in a random order.
std::vector<int64_t> sample_of_new_labels(const data::Sequences& targets, int32_t first_new, int32_t labels) {
  std::vector<int64_t> counts(labels);
  std::vector<int64_t> sample = random::permutation(random::key(0), targets.size()).to_vector<int64_t>();
  std::erase_if(sample, [&](int64_t sequence) {
    return std::ranges::count_if(targets[sequence], [&](int32_t id) {
             return id >= first_new && id < labels && counts[id]++ < kMostOfALabel;
           }) == 0;
  });
  return sample;
}

void start_head(const Model& model, size_t head, const Tensor& centroids, const Dataset& dataset,
                int32_t first_new) {
  const int64_t width = centroids.shape(0);
  const int32_t labels = model.labels(head).size();
  const size_t field = model.recipe.heads[head].field;
  const std::vector<int64_t> sample =
      sample_of_new_labels(dataset.corpus.fields[field].sequences, first_new, labels);
  std::vector<std::vector<float>> sums(labels);
  const data::Sequences words = dataset.words().select(sample);
  data::Minibatches minibatches(words, {.size = kMinibatchTokens});
  for (data::Minibatch minibatch; !sample.empty() && minibatches.next(minibatch);) {
    check_interrupt();
    for (int64_t& place : minibatch.sequences) place = sample[place];
    const Examples examples = dataset.pick(minibatch.sequences);
    nn::Context context;
    const Ragged input = model.network.input_of(head, dataset.batch(minibatch.sequences, examples), context);
    const std::vector<float> rows = normalize(input.values()).to_vector<float>();
    for (int64_t row = 0; row < examples[field].tokens(); ++row) {
      const int32_t id = examples[field].ids[row];
      if (id < first_new || id >= labels) continue;
      sums[id].resize(width);
      for (int64_t column = 0; column < width; ++column) sums[id][column] += rows[row * width + column];
    }
  }
  for (int32_t id = first_new; id < labels; ++id) {
    if (sums[id].empty()) continue;
    copy_values(astype(expand_dims(normalize(asarray(sums[id])), 1), centroids.dtype()),
                slice(centroids, 1, id, id + 1));
  }
}

}  // namespace

LoadedEncoder load_encoder(const std::string& name) {
  if (io::holds_model(name))
    fail<FileError>("{} is a plait model already; to train it further, pass it to --init",
                    io::in_quotes(name));
  const std::filesystem::path folder = pretrained::find_checkpoint(name);
  auto [options, body, classifier] = pretrained::read_checkpoint(folder);
  const text::Subwords subwords = text::Subwords::read(folder);
  if (subwords.size() > options.vocabulary_size) {
    fail<FileError>("{}: the tokenizer has {}, but the encoder only {}", folder.string(),
                    io::counted(subwords.size(), "piece"), io::with_commas(options.vocabulary_size));
  }
  if (options.positions < Pretrained::kFewestPositions)
    fail<FileError>("{}: the encoder has no position for a word", folder.string());
  return {{options, subwords}, std::move(body), std::move(classifier)};
}

bool started_from(const Model& model, const LoadedEncoder& encoder) {
  if (model.network.encoder() == nullptr) return false;
  const NamedTensors own = model.network.encoder()->state();
  return own.size() == encoder.body.size() && find(own, "positions.table")->to_vector<float>() ==
                                                  find(encoder.body, "positions.table")->to_vector<float>();
}

const Tensor* centroids_of(const Model& model, const HeadRecipe& head) {
  const auto* scorer = dynamic_cast<const nn::Cosine*>(&model.network.layer(head.layer));
  return scorer != nullptr ? &scorer->centroids() : nullptr;
}

bool has_centroids(const Model& model) {
  return std::ranges::any_of(model.recipe.heads,
                             [&](const HeadRecipe& head) { return centroids_of(model, head) != nullptr; });
}

void start_at_centroids(const Model& model, const Dataset& dataset, const Model* base) {
  for (size_t head = 0; head < model.recipe.heads.size(); ++head) {
    if (const Tensor* centroids = centroids_of(model, model.recipe.heads[head]))
      start_head(model, head, *centroids, dataset, base != nullptr ? base->labels(head).size() : 0);
  }
}

}  // namespace plait
