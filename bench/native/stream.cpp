// Reads, shuffles and batches a CTF corpus for one epoch as `plait train` does, but with no model:
// bench_stream RECIPE FILE

#include <chrono>
#include <cstdio>
#include <exception>

#include "plait/data/windows.h"
#include "plait/ops/random.h"
#include "plait/tasks/training/training_corpus.h"

namespace plait {
namespace {

using Clock = std::chrono::steady_clock;

struct PlainWindow final : data::Window {
  explicit PlainWindow(data::Corpus read) : corpus(std::move(read)) {}
  const data::Sequences& tokens() const override { return corpus.fields[kWordsField].sequences; }

  data::Corpus corpus;
};

void measure(const Recipe& recipe, const std::filesystem::path& file) {
  const auto start = Clock::now();
  const Vocabularies known{.fields = read_word_lists(recipe, file), .has_ctf_ids = true};
  Notes notes;
  const TrainingCorpus corpus(recipe, known, {file}, /*window=*/std::nullopt, /*dev_key=*/{}, notes);
  const auto& stream = std::get<CorpusStream>(corpus.content);
  const auto surveyed = Clock::now();

  const auto load = [&](int64_t number) {
    return std::make_unique<PlainWindow>(stream.window(random::key(1), number));
  };
  data::WindowedMinibatches minibatches({load, stream.windows(), stream.tokens()},
                                        {.size = 1000, .key = random::key(2)});
  long long tokens = 0;
  for (data::Minibatch minibatch; minibatches.next(minibatch);) {
    std::vector<Ragged> batches;
    for (const data::Field& field : static_cast<const PlainWindow&>(minibatches.window()).corpus.fields)
      batches.push_back(field.sequences.gather(minibatch.sequences));
    tokens += batches[kWordsField].layout().rows();
  }
  using Seconds = std::chrono::duration<double>;
  std::printf("{\"tokens\": %lld, \"survey_seconds\": %f, \"epoch_seconds\": %f}\n", tokens,
              Seconds(surveyed - start).count(), Seconds(Clock::now() - surveyed).count());
}

}  // namespace
}  // namespace plait

int main(int count, char** arguments) try {
  if (count != 3) throw std::invalid_argument("usage: bench_stream RECIPE FILE");
  plait::measure(plait::read_recipe(arguments[1]), arguments[2]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
