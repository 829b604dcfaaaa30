#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "plait/io/file.h"
#include "plait/tasks/distill.h"
#include "plait/tasks/training/notes.h"

namespace plait {

// A teacher's answers, in a folder: a corpus that it has labelled, and for each line of that the
// probabilities of the intents.
class Lessons {
 public:
  struct Counts {
    int64_t labelled = 0, unlabelled = 0, variations = 0;
  };

  // Asks the teacher about each sentence once. Memory does not depend on the size of the pool.
  static void write(const std::filesystem::path& folder, const Tagger& teacher, const DistillOptions& options,
                    int64_t seed, Notes& notes);
  // Throws unless the folder holds what `write` would give.
  static void require_same(const std::filesystem::path& folder, const Tagger& teacher,
                           const DistillOptions& options, int64_t seed);
  // Removes the text, which must not be shipped with a model. `require_same` can still be asked.
  static void discard(const std::filesystem::path& folder);
  static bool are_in(const std::filesystem::path& folder);

  explicit Lessons(const std::filesystem::path& folder);

  const std::filesystem::path& corpus() const { return corpus_; }
  const Counts& counts() const { return counts_; }
  // Sentences that the corpus leaves out, with a space between their tokens.
  const std::vector<std::string>& held_out() const { return held_out_; }
  // Whether those are variations, for want of a pool.
  bool holds_out_variations() const;
  // A row for each line, in the order of the teacher's intents.
  Tensor intents(std::span<const int64_t> lines) const;

 private:
  std::filesystem::path corpus_;
  io::File intents_;
  int64_t intent_count_ = 0;
  Counts counts_;
  std::vector<std::string> held_out_;
};

// Of the parts of its folder.
struct Digest {
  int64_t bytes = 0;
  uint64_t checksum = 0;
};
Digest digest_of(const Tagger& tagger);

}  // namespace plait
