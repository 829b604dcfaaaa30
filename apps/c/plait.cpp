#include "plait.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <tuple>
#include <typeinfo>
#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/core/threads.h"
#include "plait/io/json.h"
#include "plait/io/text.h"
#include "plait/tasks/report.h"
#include "plait/tasks/tagger.h"

struct plait_tagger {
  plait::Tagger tagger;
};

namespace plait {
namespace {

// The one message that needs no memory, and is never freed.
char out_of_memory[] = "out of memory";

char* caller_owned(const std::string& text) {
  char* copy = ::strdup(text.c_str());
  if (copy == nullptr) throw std::bad_alloc();
  return copy;
}

char* message_of(const std::exception& error) noexcept {
  if (typeid(error) == typeid(std::bad_alloc)) return out_of_memory;
  try {
    return caller_owned(io::printable(error.what()));
  } catch (const std::bad_alloc&) {
    return out_of_memory;
  }
}

// The result of `body`, or else null or false, and a message.
template <class Body>
auto guarded(char** error, const Body& body) noexcept -> decltype(body()) {
  if (error != nullptr) *error = nullptr;
  try {
    return body();
  } catch (const std::exception& caught) {
    if (error != nullptr) *error = message_of(caught);
    return {};
  }
}

void require_given(std::string_view function, std::string_view what, const void* pointer) {
  if (pointer == nullptr) fail("{}: expected {}, got NULL", function, what);
}

Device device_named(const char* name) {
  if (name == nullptr) return Device::cpu;
  for (const Device device : {Device::cpu, Device::cuda}) {
    if (to_string(device) == name) return device;
  }
  fail("plait_load: expected the device 'cpu' or 'cuda', got {}", io::in_quotes(name));
}

PredictOptions options_of(const plait_options* options) {
  if (options == nullptr) return {};
  return {.n_best = options->n_best,
          .probabilities = options->probabilities,
          .intent_threshold = options->intent_threshold,
          .tokenized = options->tokenized};
}

std::vector<const char*> pointers_to(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), [](const std::string& text) { return text.c_str(); });
  return pointers;
}

std::vector<plait_span> spans_of(const Prediction& prediction) {
  const std::vector<size_t> bytes = io::code_point_starts(prediction.sentence);
  std::vector<plait_span> spans;
  for (const Span& span : prediction.spans) {
    const auto start = static_cast<size_t>(span.start), end = static_cast<size_t>(span.end);
    spans.push_back(
        {span.label.c_str(), span.text.c_str(), start, end, bytes[start], bytes[end], span.confidence});
  }
  return spans;
}

std::vector<plait_meaning> meanings_of(const Prediction& prediction) {
  std::vector<plait_meaning> meanings;
  for (const Span& span : prediction.spans) {
    const auto& [role, group] = std::tie(span.role, span.group);
    meanings.push_back({span.value.c_str(), role ? role->label.c_str() : nullptr, role ? role->confidence : 0,
                        group ? group->label.c_str() : nullptr, group ? group->confidence : 0});
  }
  return meanings;
}

std::vector<plait_intent> intents_of(const Prediction& prediction) {
  std::vector<plait_intent> intents;
  for (const auto& [label, confidence] : prediction.intents) intents.push_back({label.c_str(), confidence});
  return intents;
}

// The C struct, with all that it points to.
class OwnedPrediction : public plait_prediction {
 public:
  explicit OwnedPrediction(Prediction source) : source_(std::move(source)) {
    tokens = tokens_.data();
    tags = tags_.empty() ? nullptr : tags_.data();
    token_count = tokens_.size();
    spans = spans_.data();
    span_count = spans_.size();
    intents = intents_.data();
    intent_count = intents_.size();
    intent = source_.intent ? intents : nullptr;
    meanings = meanings_.data();
  }
  OwnedPrediction(const OwnedPrediction&) = delete;
  OwnedPrediction& operator=(const OwnedPrediction&) = delete;

  const Prediction& source() const { return source_; }

 private:
  const Prediction source_;
  const std::vector<const char*> tokens_ = pointers_to(source_.tokens);
  const std::vector<const char*> tags_ = pointers_to(source_.tags);
  const std::vector<plait_span> spans_ = spans_of(source_);
  const std::vector<plait_meaning> meanings_ = meanings_of(source_);
  const std::vector<plait_intent> intents_ = intents_of(source_);
};

}  // namespace
}  // namespace plait

using namespace plait;

const char* plait_version() { return PLAIT_VERSION; }

bool plait_set_thread_count(int count, char** error) {
  return guarded(error, [&] {
    set_thread_count(count);
    return true;
  });
}

plait_tagger* plait_load(const char* folder, const char* device, char** error) {
  return guarded(error, [&] {
    require_given("plait_load", "a folder", folder);
    return new plait_tagger{load(folder, device_named(device))};
  });
}

plait_prediction* plait_predict(const plait_tagger* tagger, const char* sentence,
                                const plait_options* options, char** error) {
  return guarded(error, [&] {
    require_given("plait_predict", "a tagger", tagger);
    require_given("plait_predict", "a sentence", sentence);
    return new OwnedPrediction(tagger->tagger.predict(sentence, options_of(options)));
  });
}

bool plait_predict_many(const plait_tagger* tagger, const char* const* sentences, size_t count,
                        const plait_options* options, plait_prediction** predictions, char** error) {
  return guarded(error, [&] {
    require_given("plait_predict_many", "a tagger", tagger);
    if (count > 0) {
      require_given("plait_predict_many", "sentences", sentences);
      require_given("plait_predict_many", "room for the predictions", predictions);
    }
    std::vector<std::string> texts;
    for (size_t i = 0; i < count; ++i) {
      if (sentences[i] == nullptr) fail("plait_predict_many: expected a sentence at index {}, got NULL", i);
      texts.emplace_back(sentences[i]);
    }
    std::vector<std::unique_ptr<OwnedPrediction>> owned;
    for (Prediction& prediction : tagger->tagger.predict(texts, options_of(options))) {
      owned.push_back(std::make_unique<OwnedPrediction>(std::move(prediction)));
    }
    for (size_t i = 0; i < count; ++i) predictions[i] = owned[i].release();
    return true;
  });
}

char* plait_to_json(const plait_prediction* prediction, char** error) {
  return guarded(error, [&] {
    require_given("plait_to_json", "a prediction", prediction);
    return caller_owned(io::to_json(to_value(static_cast<const OwnedPrediction*>(prediction)->source())));
  });
}

void plait_free_tagger(plait_tagger* tagger) { delete tagger; }

void plait_free_prediction(plait_prediction* prediction) { delete static_cast<OwnedPrediction*>(prediction); }

void plait_free_text(char* text) {
  if (text != out_of_memory) std::free(text);
}
