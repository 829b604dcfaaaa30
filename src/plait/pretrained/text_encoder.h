#pragma once

#include <memory>
#include <span>
#include <string>

#include "plait/pretrained/checkpoint.h"
#include "plait/text/subwords/subwords.h"

namespace plait::pretrained {

// A pretrained encoder with its tokenizer. Copies share the body, and any number of threads may use one.
class TextEncoder {
 public:
  // From a folder, or by a name on the hub, as `find_checkpoint` takes it.
  explicit TextEncoder(const std::string& name_or_folder);
  TextEncoder(text::Subwords subwords, std::shared_ptr<nn::Encoder> body, SentencePooling pooling);

  const text::Subwords& subwords() const { return subwords_; }
  // To call, to train, or to put into a model.
  const std::shared_ptr<nn::Encoder>& body() const { return body_; }
  const SentencePooling& pooling() const { return pooling_; }

  // What the body takes: the pieces of each text, between the two special ones.
  Ragged ids(std::span<const std::string> texts) const;
  // A row for each text, as sentence-transformers gives it. That library cuts off a text that is longer than
  // the model's window; here it is pooled over as many windows as it needs.
  Tensor embed(std::span<const std::string> texts) const;

 private:
  text::Subwords subwords_;
  std::shared_ptr<nn::Encoder> body_;
  SentencePooling pooling_;
};

}  // namespace plait::pretrained
