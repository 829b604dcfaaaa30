#include "plait/tasks/predict/entities.h"

#include <algorithm>
#include <utility>

#include "plait/corpus/parts/entities.h"
#include "plait/io/text.h"
#include "plait/tasks/model/span_classifier.h"

namespace plait {
namespace {

constexpr double kLeastConfidenceToStay = 0.5;

// Those of some spans or tokens, which are in their order and apart.
template <class Items, class Other>
auto overlapping(Items& items, const Other& other) {
  return std::ranges::subrange(
      std::ranges::partition_point(items, [&](const auto& item) { return item.end <= other.start; }),
      std::ranges::partition_point(items, [&](const auto& item) { return item.start < other.end; }));
}

// Puts what the rules find among the spans of the tagger.
class RuleMerger {
 public:
  RuleMerger(const Model& model, const Message& message, Prediction& prediction)
      : model_(model), message_(message), prediction_(prediction) {}

  void run() {
    std::vector<data::Entity> found;
    for (const auto& [extent, rule] : model_.entity_rules.find_all(message_.text, message_.tokens))
      found.push_back({extent.start, extent.end, model_.vocabularies.entity_rules[rule].name});
    std::erase_if(found, [&](const data::Entity& entity) { return gives_way(entity); });
    if (found.empty()) return;
    corpus::drop_overlaps(found);

    std::vector<Span>& spans = prediction_.spans;
    const auto is_replaced = [&](const Span& span) { return !overlapping(found, span).empty(); };
    for (const Span& span : spans) {
      if (is_replaced(span)) write_tags(span, /*clears=*/true);
    }
    std::erase_if(spans, is_replaced);
    const std::vector<size_t> bytes = io::code_point_starts(message_.text);
    for (const data::Entity& entity : found) {
      const std::string text(
          message_.text.substr(bytes[entity.start], bytes[entity.end] - bytes[entity.start]));
      spans.push_back({entity.label, text, entity.start, entity.end, /*confidence=*/1, text});
      if (tagger_knows(entity.label)) write_tags(spans.back(), /*clears=*/false);
    }
    std::ranges::sort(spans, {}, &Span::start);
  }

 private:
  const TagScheme& scheme() const { return model_.network.head(0).scheme(); }
  bool tagger_knows(const std::string& label) const {
    return !prediction_.tags.empty() && scheme().has_spans() && scheme().labels().find(label) != data::kNoId;
  }

  // To a likely span of another label that holds it. If both are the same text, only a rule that training
  // examples have borne out prevails.
  bool gives_way(const data::Entity& entity) const {
    return std::ranges::any_of(overlapping(prediction_.spans, entity), [&](const Span& span) {
      const bool is_longer = span.end - span.start > entity.end - entity.start;
      return span.label != entity.label && span.confidence > kLeastConfidenceToStay &&
             span.start <= entity.start && span.end >= entity.end &&
             (is_longer || !tagger_knows(entity.label));
    });
  }

  void write_tags(const Span& span, bool clears) {
    const auto tokens = overlapping(message_.tokens, span);
    const int64_t first = tokens.begin() - message_.tokens.begin();
    for (int64_t position = 0; position < std::ssize(tokens); ++position) {
      prediction_.tags[first + position] =
          clears ? std::string(kOutside)
                 : scheme().tag_of(span.label, position, std::ssize(tokens), scheme().notation());
    }
  }

  const Model& model_;
  const Message& message_;
  Prediction& prediction_;
};

void add_values(const Model& model, std::span<Span> spans) {
  if (model.synonyms.empty()) return;
  for (Span& span : spans) {
    if (const std::string* value = model.synonyms.find(span.label, span.text)) span.value = *value;
  }
}

}  // namespace

void complete_entities(const Model& model, const Message& message, Prediction& prediction) {
  if (!model.vocabularies.entity_rules.empty()) {
    RuleMerger(model, message, prediction).run();
    prediction.has_spans = true;
  }
  // The likeliest intent, so that a threshold changes no role.
  const std::string_view intent =
      prediction.intents.empty() ? std::string_view() : prediction.intents[0].label;
  const auto complete = [&](std::span<Span> spans) {
    add_values(model, spans);
    if (model.roles) model.roles->classify(message.tokens, intent, spans, &Span::role);
    if (model.groups) model.groups->classify(message.tokens, intent, spans, &Span::group);
  };
  complete(prediction.spans);
  for (Tagging& tagging : prediction.n_best ? std::span(*prediction.n_best) : std::span<Tagging>())
    complete(tagging.spans);
  for (HeadPrediction& head : prediction.other_heads) add_values(model, head.spans);
}

}  // namespace plait
