#pragma once

#include <cstdint>
#include <vector>

#include "plait/deploy/row_graph.h"
#include "plait/recipe/batch.h"
#include "plait/recipe/vocabularies.h"

namespace plait {

// For ids, how many there are; for value marks, the width of a token's row.
int64_t size_of(Feature feature, const Vocabularies& vocabularies);

// The features that a network reads, as the inputs of a graph.
class NetworkInputs {
 public:
  // The words are among them, unless an encoder reads pieces in their place.
  NetworkInputs(FunctionRef<bool(Feature)> reads, const Vocabularies& vocabularies);

  const deploy::Signature& signature() const { return signature_; }
  // A feature that the batch lacks is undefined. Its characters must have a sequence for each token.
  deploy::Arguments arguments_of(const Batch& batch) const;
  Batch batch_of(const deploy::Arguments& arguments) const;
  // One with no sequences.
  Batch empty_batch() const;

 private:
  std::vector<Feature> features_;
  deploy::Signature signature_;
  Layout no_rows_;
};

}  // namespace plait
