// The tagger's parts, for a model of one's own.

#include "plait/tasks/own_model.h"
#include "python/native/corpus_arguments.h"

namespace plait::python {

PLAIT_CONVERT_CLASS(TextCorpus, "plait._core.text.Corpus");

namespace {

using std::optional;
using Names = std::vector<std::string>;

auto fields_of(const TextBatch& batch) {
  return std::tuple(batch.words, batch.shapes, batch.characters, batch.tags, batch.intents);
}

void define_corpus(const Scope& corpus) {
  corpus.init("__init__(self, source, reading, like)", "",
              [](const Source& source, const corpus::ReadOptions& reading, const optional<TextCorpus>& like) {
                const CorpusSource given{content_of(source, reading), reading};
                return like ? TextCorpus(given, *like) : TextCorpus(given);
              });
  corpus.def("vocabularies(self)", "Those of the words, shapes, characters, tags and intents.",
             [](const TextCorpus& self) {
               return std::tuple(self.words().names(), self.shapes().names(), self.characters().names(),
                                 self.tags().names(), self.intents().names());
             });
  corpus.def("unknown_word(self)", "", [](const TextCorpus& self) { return int64_t{self.unknown_word()}; });
  corpus.def("warnings(self)", "", [](const TextCorpus& self) { return Names(self.warnings()); });
  corpus.def("layout(self)", "",
             [](const TextCorpus& self) { return Layout::from_offsets(asarray(self.sentences().offsets)); });
  corpus.def("batch(self, sentences)", "", [](const TextCorpus& self, const std::vector<int64_t>& sentences) {
    return fields_of(self.batch(sentences));
  });
  corpus.def("encode(self, texts)", "",
             [](const TextCorpus& self, const Names& texts) { return fields_of(self.encode(texts)); });
  corpus.def("tokenize(self, text)", "",
             [](const TextCorpus& self, const std::string& text) { return self.tokenize(text); });
}

Tagger to_tagger(const Callback& scores, const optional<Tensor>& transitions, const NamedTensors& state,
                 const TextCorpus& corpus, const optional<Source>& dev, const corpus::ReadOptions& reading) {
  const auto call = [&](const TextBatch& batch) -> TextScores {
    const auto [tags, intents] = scores.call<std::tuple<optional<Tensor>, optional<Tensor>>>(
        batch.words, batch.shapes, batch.characters);
    return {tags.value_or(Tensor()), intents.value_or(Tensor())};
  };
  return OwnModel{call, transitions.value_or(Tensor()), state}.to_tagger(
      corpus, dev ? optional(CorpusSource{content_of(*dev, reading), reading}) : std::nullopt);
}

}  // namespace

void define_text(const Scope& text) {
  define_corpus(text.add_class<TextCorpus>("Corpus", "Labelled text as ids."));
  text.def("to_tagger(model, transitions, state, corpus, dev, reading)", "Record a model.", to_tagger);
}

}  // namespace plait::python
