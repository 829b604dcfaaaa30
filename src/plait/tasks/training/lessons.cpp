#include "plait/tasks/training/lessons.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/io/checksum.h"
#include "plait/io/json.h"
#include "plait/io/partial_file.h"
#include "plait/io/settings.h"
#include "plait/io/text.h"
#include "plait/ops/random.h"
#include "plait/tasks/corpus/dataset.h"
#include "plait/tasks/training/variations.h"

namespace plait {
namespace {

namespace fs = std::filesystem;
using io::counted;
using io::Value;

constexpr const char* kCorpusFile = "sentences.jsonl";
constexpr const char* kIntentsFile = "intents.bin";
constexpr const char* kSummaryFile = "lessons.json";
// Logged messages may be private.
constexpr fs::perms kOwnerOnly = fs::perms::owner_read | fs::perms::owner_write;

constexpr size_t kSentencesAtOnce = 512;
constexpr int64_t kSentencesPerNote = 5120;
constexpr size_t kMostBytesOfAText = 10'000;
constexpr size_t kMostHeldOutLessons = 300;
constexpr int64_t kOneHeldOutIn = 40;
constexpr size_t kMostSourcesFromThePool = 4000;
// By default, variations fill the pool up to the first number.
constexpr int64_t kEnoughSentences = 20'000;
constexpr int64_t kFewestVariations = 4000;
constexpr int64_t kMostVariationsOfASentence = 100;
// Labelled sentences are repeated until they are about one in so many.
constexpr int64_t kOneLabelledIn = 10;
constexpr int64_t kMostCopies = 8;
constexpr float kWeightOfGold = 0.5;
constexpr uint64_t kVariationsStream = 100;

std::string joined(std::span<const std::string> words) {
  std::string text;
  for (const std::string& word : words) text.append(text.empty() ? "" : " ").append(word);
  return text;
}

// In the teacher's tokens and labels.
std::vector<LabelledSentence> read_labelled(const Model& teacher, const DistillOptions& options,
                                            Notes& notes) {
  if (!options.train) return {};
  const Dataset dataset = encode_for_scoring(
      teacher, read_corpus(teacher.recipe, teacher.vocabularies, {*options.train, options.reading},
                           {teacher.vocabularies.splitting, /*splits_documents=*/true}));
  const data::Corpus& corpus = dataset.corpus;
  for (const std::string& warning : corpus.warnings) notes.warn(warning);
  const auto label_at = [&](size_t field, int64_t sequence, int64_t position) -> std::optional<std::string> {
    const int32_t id = corpus.fields[field].sequences[sequence][position];
    if (id == data::kNoId) return std::nullopt;
    if (id >= teacher.vocabularies.fields[field].size()) {
      fail<FileError>("{}:{}: the teacher does not know the label {}; train it on this data first",
                      corpus.file_of(sequence), corpus.lines[sequence],
                      io::in_quotes(corpus.fields[field].vocabulary[id]));
    }
    return corpus.fields[field].vocabulary[id];
  };
  const std::optional<size_t> tags = teacher.recipe.first_target(Per::token);
  const std::optional<size_t> intents = teacher.recipe.first_target(Per::sequence);
  const int64_t first = teacher.lexicon.begin() != data::kNoId ? 1 : 0;
  const int64_t after = teacher.lexicon.end() != data::kNoId ? 1 : 0;
  std::vector<LabelledSentence> sentences;
  for (int64_t sequence = 0; sequence < corpus.size(); ++sequence) {
    LabelledSentence sentence;
    std::vector<std::string> own_tags;
    for (int64_t position = first; position + after < dataset.words().length(sequence); ++position) {
      sentence.tokens.push_back(dataset.forms.spelling(dataset.words()[sequence][position]));
      if (const auto tag = tags ? label_at(*tags, sequence, position) : std::nullopt)
        own_tags.push_back(*tag);
    }
    if (own_tags.size() == sentence.tokens.size()) sentence.tags = std::move(own_tags);
    if (intents) sentence.intent = label_at(*intents, sequence, 0);
    if (!sentence.tokens.empty()) sentences.push_back(std::move(sentence));
  }
  return sentences;
}

// Passes over what is blank, and warns of what cannot be read.
void for_each_text(const Pool& pool, Notes& notes, FunctionRef<void(const std::string&)> use) {
  const auto read = [&](const std::string& name, FunctionRef<bool(corpus::TextRecord&)> next) {
    int64_t used = 0;
    int64_t skipped = 0;
    std::string first_problem;
    for (corpus::TextRecord record; next(record); record = {}) {
      if (!record.error && record.text.size() > kMostBytesOfAText)
        record.error = "the text is longer than the limit of " + counted(kMostBytesOfAText, "byte");
      if (!record.error && io::find_invalid_utf8(record.text) != std::string::npos)
        record.error = "the text is not UTF-8";
      if (record.error) {
        if (skipped++ == 0) first_problem = formatted("{}:{}: {}", name, record.line, *record.error);
      } else if (!io::trimmed(record.text).empty()) {
        ++used;
        use(record.text);
      }
    }
    if (used == 0 && skipped == 0)
      fail<FileError>("{}: there is no text; expected a sentence on each line", name);
    if (used == 0) fail<FileError>("{}; no other line can be read either", first_problem);
    if (skipped > 0)
      notes.warn(formatted("skipped {}; the first is {}", counted(skipped, "text"), first_problem));
  };
  for (const fs::path& file : pool.files) {
    corpus::TextReader reader(io::File::open(file), corpus::text_format_of(file));
    read(reader.name(), [&](corpus::TextRecord& record) { return reader.next(record); });
  }
  if (pool.texts.empty()) return;
  int64_t line = 0;
  read("unlabelled", [&](corpus::TextRecord& record) {
    if (line == std::ssize(pool.texts)) return false;
    record.text = pool.texts[line];
    record.line = ++line;
    return true;
  });
}

// Changes with anything that the lessons are made from.
class Fingerprint {
 public:
  Fingerprint(const Tagger& teacher, std::span<const LabelledSentence> labelled,
              const DistillOptions& options, int64_t seed)
      : sum_(digest_of(teacher).checksum) {
    add(formatted("{} {}", seed, options.variations.value_or(-1)));
    for (const LabelledSentence& sentence : labelled) {
      add(joined(sentence.tokens));
      add(sentence.tags ? joined(*sentence.tags) : "");
      add(sentence.intent.value_or(""));
    }
  }

  void add(std::string_view text) { sum_ = io::crc64_of(std::array{sum_, io::crc64(text)}); }
  std::string text() const { return formatted("{:016x}", sum_); }

 private:
  uint64_t sum_;
};

class Writer {
 public:
  Writer(const Tagger& teacher, const DistillOptions& options, int64_t seed, Notes& notes, io::File& corpus,
         io::File& intents)
      : teacher_(teacher),
        options_(options),
        key_(random::key(seed, kVariationsStream)),
        notes_(notes),
        corpus_(corpus),
        intents_(intents) {
    for (const std::string& intent : teacher.intents()) intent_names_.add(intent);
  }

  void add_pool(Fingerprint& fingerprint) {
    std::vector<std::string> texts;
    const auto flush = [&] {
      for (const Prediction& answer : ask(std::exchange(texts, {}), /*tokenized=*/false)) {
        if (answer.tokens.empty()) continue;
        if (++counts_.unlabelled % kOneHeldOutIn == 0 && held_out_.size() < kMostHeldOutLessons) {
          held_out_.push_back(joined(answer.tokens));
          continue;
        }
        const LabelledSentence sentence = sentence_of(answer);
        write(sentence, probabilities_of(answer));
        offer_as_source(sentence);
      }
    };
    for_each_text(options_.unlabelled, notes_, [&](const std::string& text) {
      fingerprint.add(text);
      texts.push_back(text);
      if (texts.size() == kSentencesAtOnce) flush();
    });
    flush();
  }

  // Follows the pool. The teacher gives the labels that a sentence lacks.
  void add_labelled(std::span<const LabelledSentence> labelled) {
    counts_.labelled = std::ssize(labelled);
    const int64_t given = counts_.labelled + counts_.unlabelled;
    if (given == 0) fail("the unlabelled text has no word");
    counts_.variations = options_.variations.value_or(
        std::min(std::max(kEnoughSentences - counts_.unlabelled, kFewestVariations),
                 kMostVariationsOfASentence * given));
    const int64_t copies = std::clamp<int64_t>(
        (counts_.unlabelled + counts_.variations) / (kOneLabelledIn * std::max<int64_t>(counts_.labelled, 1)),
        1, kMostCopies);
    for (size_t first = 0; first < labelled.size(); first += kSentencesAtOnce) {
      std::vector<std::string> texts;
      for (const LabelledSentence& gold :
           labelled.subspan(first, std::min(kSentencesAtOnce, labelled.size() - first)))
        texts.push_back(joined(gold.tokens));
      for (size_t place = first; const Prediction& answer : ask(texts, /*tokenized=*/true)) {
        const LabelledSentence& gold = labelled[place++];
        if (answer.tokens.empty()) continue;
        LabelledSentence sentence = sentence_of(answer);
        std::vector<float> probabilities = probabilities_of(answer);
        if (gold.tags) {
          sentence.tokens = gold.tokens;
          sentence.tags = gold.tags;
        }
        if (gold.intent) {
          sentence.intent = gold.intent;
          for (float& probability : probabilities) probability *= 1 - kWeightOfGold;
          probabilities[intent_names_.find(*gold.intent)] += kWeightOfGold;
        }
        for (int64_t copy = 0; copy < copies; ++copy) write(sentence, probabilities);
        sources_.push_back(std::move(sentence));
      }
    }
  }

  // Comes last. Where the pool gave nothing to hold out, more variations stand in.
  void add_variations() {
    const Variations vary(teacher_.model(), sources_);
    for (int64_t made = 0; made < counts_.variations;) {
      std::vector<std::string> texts;
      std::vector<bool> garbled;
      while (made < counts_.variations && texts.size() < kSentencesAtOnce) {
        const Variations::Sentence sentence = vary(random::fold_in(key_, made++));
        texts.push_back(joined(sentence.words));
        garbled.push_back(sentence.is_garbled);
      }
      for (size_t place = 0; const Prediction& answer : ask(texts, /*tokenized=*/true)) {
        LabelledSentence sentence = sentence_of(answer);
        if (garbled[place++]) sentence.tags.reset();
        write(sentence, probabilities_of(answer));
      }
    }
    if (!held_out_.empty()) return;
    for (size_t more = 0; more < kMostHeldOutLessons; ++more)
      held_out_.push_back(joined(vary(random::fold_in(key_, counts_.variations + more)).words));
  }

  Value summary(const Fingerprint& fingerprint) const {
    return Value::Table{{"sources", fingerprint.text()},    {"intents", intent_names_.size()},
                        {"labelled", counts_.labelled},     {"unlabelled", counts_.unlabelled},
                        {"variations", counts_.variations}, {"held_out", Value::list_of(held_out_)}};
  }

 private:
  std::vector<Prediction> ask(std::span<const std::string> texts, bool tokenized) {
    if (options_.interrupted && options_.interrupted())
      fail<Interrupted>("interrupted while the teacher labelled the text");
    std::vector<Prediction> answers = teacher_.predict(texts, {.tokenized = tokenized});
    const int64_t before = std::exchange(asked_, asked_ + std::ssize(texts));
    if (asked_ / kSentencesPerNote > before / kSentencesPerNote)
      notes_.note("  labelled " + counted(asked_, "sentence"));
    return answers;
  }

  static LabelledSentence sentence_of(const Prediction& answer) {
    LabelledSentence sentence{.tokens = answer.tokens};
    if (!answer.tags.empty()) sentence.tags = answer.tags;
    if (answer.intent) sentence.intent = answer.intent->label;
    return sentence;
  }

  // Zeros, which have no loss, where the teacher gives no intent.
  std::vector<float> probabilities_of(const Prediction& answer) const {
    std::vector<float> probabilities(intent_names_.size());
    for (const auto& [intent, confidence] : answer.intents)
      probabilities[intent_names_.find(intent)] = static_cast<float>(confidence);
    return probabilities;
  }

  void write(const LabelledSentence& sentence, std::span<const float> probabilities) {
    Value line = Value::Table{{"tokens", Value::list_of(sentence.tokens)}};
    if (sentence.tags) line.set("tags", Value::list_of(*sentence.tags));
    if (sentence.intent) line.set("intent", *sentence.intent);
    corpus_.write(io::to_json(line) + '\n');
    intents_.write({reinterpret_cast<const char*>(probabilities.data()), probabilities.size_bytes()});
  }

  // Keeps an even sample of the pool, by reservoir sampling.
  void offer_as_source(const LabelledSentence& sentence) {
    if (sources_.size() < kMostSourcesFromThePool) return sources_.push_back(sentence);
    const Tensor key = random::fold_in(random::fold_in(key_, UINT32_MAX), counts_.unlabelled);
    const auto place = random::integers(key, {}, 0, counts_.unlabelled).item<int64_t>();
    if (place < std::ssize(sources_)) sources_[place] = sentence;
  }

  const Tagger& teacher_;
  const DistillOptions& options_;
  Tensor key_;
  Notes& notes_;
  io::File& corpus_;
  io::File& intents_;
  data::Vocabulary intent_names_;
  Lessons::Counts counts_;
  int64_t asked_ = 0;
  std::vector<LabelledSentence> sources_;  // of the variations
  std::vector<std::string> held_out_;
};

Value read_summary(const fs::path& folder) {
  const io::File file = io::File::open(folder / kSummaryFile);
  return io::parse_json(file.read_exactly(file.size()), file.name());
}

}  // namespace

void Lessons::write(const fs::path& folder, const Tagger& teacher, const DistillOptions& options,
                    int64_t seed, Notes& notes) {
  const std::vector<LabelledSentence> labelled = read_labelled(teacher.model(), options, notes);
  Fingerprint fingerprint(teacher, labelled, options, seed);
  io::Provisional made;
  made.make_folder(folder);
  Value summary;
  const auto write_both = [&](io::File& corpus, io::File& intents) {
    Writer writer(teacher, options, seed, notes, corpus, intents);
    writer.add_pool(fingerprint);
    writer.add_labelled(labelled);
    writer.add_variations();
    summary = writer.summary(fingerprint);
    // An earlier summary must not vouch for the new files.
    fs::remove(folder / kSummaryFile);
  };
  const auto write_corpus = [&](io::File& corpus) {
    io::publish_file(
        folder / kIntentsFile, [&](io::File& intents) { write_both(corpus, intents); }, kOwnerOnly);
  };
  io::publish_file(folder / kCorpusFile, write_corpus, kOwnerOnly);
  io::publish_file(
      folder / kSummaryFile, [&](io::File& file) { file.write(io::to_json(summary) + '\n'); }, kOwnerOnly);
  made.keep();
}

void Lessons::require_same(const fs::path& folder, const Tagger& teacher, const DistillOptions& options,
                           int64_t seed) {
  if (!fs::exists(folder / kSummaryFile))
    fail<FileError>("cannot resume: there are no answers of a teacher in {}", folder.string());
  Notes notes;
  Fingerprint fingerprint(teacher, read_labelled(teacher.model(), options, notes), options, seed);
  for_each_text(options.unlabelled, notes, [&](const std::string& text) { fingerprint.add(text); });
  Value summary = read_summary(folder);
  if (io::Settings(summary, (folder / kSummaryFile).string(), "the file").text("sources") !=
      fingerprint.text()) {
    fail(
        "cannot resume with other settings: the run had another teacher, or other --train, --unlabelled, "
        "--variations or --seed");
  }
}

void Lessons::discard(const fs::path& folder) {
  const Value kept = Value::Table{{"sources", *read_summary(folder).find("sources")}};
  fs::remove(folder / kCorpusFile);
  fs::remove(folder / kIntentsFile);
  io::publish_file(
      folder / kSummaryFile, [&](io::File& file) { file.write(io::to_json(kept) + '\n'); }, kOwnerOnly);
}

bool Lessons::are_in(const fs::path& folder) { return fs::exists(folder / kCorpusFile); }

Lessons::Lessons(const fs::path& folder)
    : corpus_(folder / kCorpusFile), intents_(io::File::open(folder / kIntentsFile)) {
  Value document = read_summary(folder);
  io::Settings summary(document, (folder / kSummaryFile).string(), "the file");
  intent_count_ = summary.integer("intents", {0, INT32_MAX});
  counts_ = {summary.integer("labelled", {0}), summary.integer("unlabelled", {0}),
             summary.integer("variations", {0})};
  held_out_ = summary.texts("held_out");
  if (held_out_.empty()) summary.reject("held_out", "expected at least one sentence");
}

bool Lessons::holds_out_variations() const { return counts_.unlabelled < kOneHeldOutIn; }

Tensor Lessons::intents(std::span<const int64_t> lines) const {
  Tensor rows = Tensor::empty({{std::ssize(lines), intent_count_}});
  const int64_t bytes = intent_count_ * int64_t{sizeof(float)};
  for (char* row = reinterpret_cast<char*>(rows.mutable_data<float>()); const int64_t line : lines)
    intents_.read_at((line - 1) * bytes, std::span(std::exchange(row, row + bytes), bytes));
  return rows;
}

Digest digest_of(const Tagger& tagger) {
  Digest digest;
  const auto add = [&](std::string_view bytes) {
    digest = {digest.bytes + std::ssize(bytes),
              io::crc64_joined(digest.checksum, io::crc64(bytes), bytes.size())};
  };
  for (const io::ModelPart& part : parts_of(tagger.model())) {
    if (part.stream) {
      part.stream(add);
    } else {
      add(part.bytes);
    }
  }
  return digest;
}

}  // namespace plait
