#pragma once

#include <cstdint>
#include <vector>

#include "plait/data/corpus.h"

namespace plait::data {

struct MinibatchOptions {
  // In tokens. Whole sequences are added until the next would pass it; a longer sequence goes alone.
  int64_t size = 1000;
  // An epoch ends with the minibatch that reaches this count, and the next goes on from there. With 0, an
  // epoch is one pass.
  int64_t epoch_tokens = 0;
  // Shuffles each pass anew. Without a key the order is that of the file.
  Tensor key;
};

struct Minibatch {
  std::vector<int64_t> sequences;
  int64_t tokens = 0;

  // Its part of a tensor that has a row for each sequence of the corpus, such as the sentences' labels.
  Tensor gather(const Tensor& rows) const;
};

// Deals out the sequences of a corpus, epoch after epoch.
class MinibatchSource {
 public:
  virtual ~MinibatchSource() = default;

  // False once at the end of each epoch; the call after that starts the next.
  virtual bool next(Minibatch& minibatch) = 0;
  // An epoch that is counted in tokens may pass this by part of a minibatch.
  virtual int64_t epoch_tokens() const = 0;
};

// For a corpus in memory.
class Minibatches final : public MinibatchSource {
 public:
  // `sequences` must outlive this.
  Minibatches(const Sequences& sequences, MinibatchOptions options);

  bool next(Minibatch& minibatch) override;
  int64_t epoch_tokens() const override;
  // Makes the next epoch a whole one after a loop that stopped early. Between epochs it does nothing.
  void start_epoch();

 private:
  void start_pass();

  const Sequences& sequences_;
  MinibatchOptions options_;
  std::vector<int64_t> order_;
  size_t position_ = 0;
  uint64_t passes_ = 0;
  int64_t dealt_tokens_ = 0;  // in this epoch
};

}  // namespace plait::data
