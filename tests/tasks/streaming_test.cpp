#include <sys/stat.h>

#include <algorithm>
#include <random>

#include "plait/ops/random.h"
#include "plait/recipe/recipe_changes.h"
#include "plait/tasks/train.h"
#include "plait/tasks/training/training_corpus.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/trips.h"

namespace plait {
namespace {

namespace fs = std::filesystem;
using Strings = std::vector<std::string>;
using testing::FailsWith;

constexpr int kWords = 30;
constexpr const char* kCtfRecipe = R"(
layers = [{ type = "embedding", width = 2 }, { type = "softmax" }]
data = { words = { stream = "w", vocabulary = "words.wl" }, tags = { stream = "t", vocabulary = "tags.wl" } }
)";

// Word n is spelled "wn", and has the tag "t0" or "t1" as n is even or odd.
using Sentence = std::vector<int>;

std::string word(int number) { return "w" + std::to_string(number); }
std::string tag(int number) { return "t" + std::to_string(number % 2); }

std::vector<Sentence> random_sentences(int count) {
  std::mt19937 random(count);
  std::vector<Sentence> sentences(count);
  for (Sentence& sentence : sentences) {
    sentence.resize(1 + random() % 6);
    for (int& number : sentence) number = static_cast<int>(random() % kWords);
  }
  return sentences;
}

template <class Spell>
std::string joined(const Sentence& sentence, const Spell& spell, const std::string& between) {
  std::string text;
  for (const int number : sentence) text += (text.empty() ? "" : between) + spell(number);
  return text;
}

// The text of each file of a corpus with that name.
std::map<std::string, std::string> spelled(const std::string& name, std::span<const Sentence> sentences) {
  std::map<std::string, std::string> files;
  for (size_t index = 0; index < sentences.size(); ++index) {
    const Sentence& sentence = sentences[index];
    std::string& text = files[name.ends_with("folder") ? name + "/seq.in" : name];
    if (name.ends_with("folder")) {
      text += joined(sentence, word, " ") + (index % 5 == 1 ? "\n\n" : "\n");
      files[name + "/seq.out"] += joined(sentence, tag, " ") + (index % 5 == 1 ? "\n\n" : "\n");
    } else if (name.ends_with(".jsonl")) {
      text += R"({"tokens": [")" + joined(sentence, word, R"(", ")") + R"("], "tags": [")" +
              joined(sentence, tag, R"(", ")") + "\"]}\n";
    } else if (name.ends_with(".ctf")) {
      // The id stands only on the first line, and sometimes with nothing but a comment.
      text += std::to_string(index) + (index % 3 == 0 ? " |# next\n" : " ");
      for (const int number : sentence)
        text += "|w " + std::to_string(number) + ":1 |t " + std::to_string(number % 2) + ":1\n";
    } else {
      for (size_t i = 0; i < sentence.size(); ++i) {
        text += name.ends_with(".conllu") ? std::to_string(i + 1) + '\t' + word(sentence[i]) + "\t_\t" +
                                                tag(sentence[i]) + "\t_\t_\t_\t_\t_\t_\n"
                                          : word(sentence[i]) + ' ' + tag(sentence[i]) + '\n';
      }
      text += '\n';
    }
  }
  return files;
}

// With a byte-order mark, CRLF, a blank first line and no last newline.
std::string as_on_windows(const std::string& text) {
  std::string saved = "\xEF\xBB\xBF\r\n";
  for (const char c : text.substr(0, text.find_last_not_of('\n') + 1))
    saved += c == '\n' ? "\r\n" : std::string(1, c);
  return saved;
}

Strings texts_of(const data::Corpus& corpus) {
  Strings texts(corpus.size());
  for (int64_t sequence = 0; sequence < corpus.size(); ++sequence) {
    for (const data::Field& field : std::span(corpus.fields).first(2)) {
      for (const int32_t id : field.sequences[sequence]) texts[sequence] += field.vocabulary[id] + ' ';
    }
  }
  return texts;
}

Strings texts_of(std::span<const Sentence> sentences) {
  Strings texts;
  for (const Sentence& sentence : sentences)
    texts.push_back(joined(sentence, word, " ") + ' ' + joined(sentence, tag, " ") + ' ');
  return texts;
}

Strings sorted(Strings texts) {
  std::ranges::sort(texts);
  return texts;
}

class Streaming : public ::testing::Test {
 protected:
  fs::path write(const std::string& name, std::span<const Sentence> sentences,
                 bool on_windows = false) const {
    for (const auto& [file, text] : spelled(name, sentences)) {
      fs::create_directories((scratch / file).parent_path());
      scratch.write(file, on_windows ? as_on_windows(text) : text);
    }
    return scratch / name;
  }

  Recipe recipe_for(const CorpusSource& source) const {
    if (!source.holds_ids()) return default_recipe();
    return read_recipe(scratch.write("ctf.toml", kCtfRecipe));
  }

  static Vocabularies known_for(const CorpusSource& source) {
    if (!source.holds_ids()) return {};
    Vocabularies known{.fields = std::vector<data::Vocabulary>(2), .has_ctf_ids = true};
    for (int number = 0; number < kWords; ++number) {
      known.fields[0].add(word(number));
      known.fields[1].add(tag(number));
    }
    return known;
  }

  CorpusStream stream_of(const CorpusContent& content, int64_t window) const {
    const CorpusSource source{content};
    return {recipe_for(source), known_for(source), source, {}, window, [](data::Corpus&, int64_t) {}};
  }

  static Strings pass_of(const CorpusStream& stream, int64_t pass, uint64_t seed = 1) {
    Strings texts;
    for (int64_t number = pass * stream.windows(); number < (pass + 1) * stream.windows(); ++number)
      std::ranges::copy(texts_of(stream.window(random::key(seed), number)), std::back_inserter(texts));
    return texts;
  }

  testing::Scratch scratch;
  Notes notes;
};

TEST_F(Streaming, EachPassGivesEverySentenceOnceHoweverTheFilesWereSaved) {
  const std::vector<Sentence> sentences = random_sentences(300);
  const std::span all(sentences);
  const Strings expected = texts_of(sentences);
  for (const std::string format : {".ctf", ".txt", ".conllu", ".jsonl", "folder"}) {
    for (const int64_t window : {1, 400, 100'000}) {
      SCOPED_TRACE(format + " in windows of " + std::to_string(window));
      const auto shards = [&](const std::string& name, bool on_windows) {
        return Shards{{write(name + "1" + format, all.first(100), on_windows),
                       write(name + "2" + format, all.subspan(100), on_windows)}};
      };
      const CorpusStream clean = stream_of(shards("clean", false), window);
      const Strings first = pass_of(clean, 0);
      EXPECT_EQ(sorted(first), sorted(expected));
      EXPECT_EQ(sorted(pass_of(clean, 1)), sorted(expected));
      EXPECT_EQ(pass_of(stream_of(shards("saved", true), window), 0), first);
      const CorpusSource whole{shards("saved", true)};
      EXPECT_EQ(texts_of(read_corpus(recipe_for(whole), known_for(whole), whole)), expected);
    }
  }
}

TEST_F(Streaming, ACorpusIsReadWholeOnlyWithinALimit) {
  const std::vector<Sentence> sentences(600, Sentence{1, 2, 3});
  const std::span all(sentences);
  for (const std::string format : {".ctf", ".txt", ".jsonl", "folder"}) {
    const Shards halves{{write("a" + format, all.first(300)), write("b" + format, all.subspan(300))}};
    for (const CorpusSource& source : {CorpusSource{write("c" + format, all)}, CorpusSource{halves}}) {
      SCOPED_TRACE(source.name());
      const auto within = [&](int64_t tokens) {
        return read_corpus_within(tokens, recipe_for(source), known_for(source), source);
      };
      EXPECT_EQ(texts_of(within(2500).value()), texts_of(sentences));
      EXPECT_FALSE(within(1799));
    }
  }
  // The opening promises fewer tokens than there are.
  const CorpusSource deceptive{
      Shards{{scratch.write("long.txt", std::string(500, 'w') + " t0\n"), scratch / "c.txt"}}};
  EXPECT_FALSE(read_corpus_within(1800, default_recipe(), {}, deceptive));
  EXPECT_EQ(read_corpus_within(1801, default_recipe(), {}, deceptive).value().size(), 601);
}

TEST_F(Streaming, AWindowIsSmallAndMixesAllPartsOfASortedCorpusByTheSeed) {
  std::vector<Sentence> sentences;
  for (int number = 0; number < 10; ++number) sentences.insert(sentences.end(), 500, Sentence(4, number));
  const CorpusStream stream = stream_of(write("sorted.txt", sentences), 2000);
  ASSERT_EQ(stream.windows(), 10);
  for (int64_t number = 0; number < stream.windows(); ++number) {
    const data::Field words = stream.window(random::key(1), number).fields[kWordsField];
    EXPECT_NEAR(static_cast<double>(words.sequences.tokens()), 2000, 100);
    EXPECT_EQ(words.vocabulary.size(), 10);
  }
  EXPECT_NE(pass_of(stream, 0), pass_of(stream, 1));
  EXPECT_NE(pass_of(stream, 0), pass_of(stream, 0, /*seed=*/2));
}

TEST_F(Streaming, ABoundedCensusKeepsTheCommonWordsAndTheWindowsKeepAll) {
  constexpr int kSentences = 3000;
  constexpr int kMostWords = 100;
  // Each sentence has three words of its own. Word 0 is in all, and word 1 is in every fifth of the last
  // third.
  std::vector<Sentence> sentences;
  for (int number = 0; number < kSentences; ++number) {
    sentences.push_back({0, 3 * number + 2, 3 * number + 3, 3 * number + 4});
    if (number >= 2000 && number % 5 == 0) sentences.back().push_back(1);
  }
  const CorpusSource source{write("ever-new.txt", sentences)};
  int32_t largest = 0;
  const auto visit = [&](data::Corpus& chunk, int64_t) {
    largest = std::max(largest, chunk.fields[kWordsField].vocabulary.size());
  };
  const CorpusStream stream(default_recipe(), {}, source, {}, /*window_tokens=*/2000, visit, kMostWords);
  EXPECT_LE(largest, 2 * kMostWords + 20);  // a chunk has 16 tokens, and ends with its sentence
  EXPECT_EQ(stream.tokens(), 4 * kSentences + 200);
  EXPECT_EQ(sorted(pass_of(stream, 0)), sorted(texts_of(sentences)));
  const data::Census common = stream.census()[kWordsField].commonest(2);
  EXPECT_EQ(common.vocabulary.names(), (Strings{"w0", "w1"}));
  EXPECT_LE(common.counts[0], kSentences);
  EXPECT_GE(common.counts[0], kSentences - 2 * stream.tokens() / kMostWords);
}

TEST_F(Streaming, WhatTheFirstLineDecidesHoldsForEveryChunk) {
  // Without an id on the first line, each line is a sequence.
  EXPECT_EQ(sorted(pass_of(
                stream_of(scratch.write("a.ctf", "|w 1:1 |t 1:1\n7 |w 2:1 |t 0:1\n7 |w 3:1 |t 1:1"), 1), 0)),
            (Strings{"w1 t1 ", "w2 t0 ", "w3 t1 "}));
  EXPECT_EQ(sorted(pass_of(stream_of(scratch.write("a.txt", "to\tO\n\nSt. Louis\tB-to\n"), 1), 0)),
            (Strings{"St. Louis B-to ", "to O "}));
}

TEST_F(Streaming, BadInputIsToldWithItsFileAndLineBeforeAnyWindow) {
  const auto fails = [&](const std::string& name, const std::string& text, const std::string& message) {
    const Shards shards{{write("good" + name, random_sentences(9)), scratch.write(name, text)}};
    EXPECT_THAT([&] { stream_of(shards, 1); }, FailsWith<FileError>((scratch / name).string() + message));
  };
  fails("a.ctf", "1 |w 1:1 |t 1:1\n2 |w 1:1 |t 1:1\n1 |w 1:1 |t 1:1\n", ":3: sequence 1 comes back");
  fails("a.txt", "a O\n\nb O\n\nc d O\n", ":5: expected 2 columns, as on line 1");
  fails("a.jsonl", "{\"text\": \"a\", \"intent\": \"b\"}\n\n{\"text\": \" \", \"intent\": \"b\"}",
        ":3: the sentence has no");
  EXPECT_THAT([&] { stream_of(Shards{{scratch / "a.ctf", scratch / "a.txt"}}, 1); },
              FailsWith("all CTF files"));
  ASSERT_EQ(::mkfifo((scratch / "pipe").c_str(), 0600), 0);
  EXPECT_THAT([&] { stream_of(scratch / "pipe", 1); }, FailsWith("must be in files"));
}

TEST_F(Streaming, AFileThatChangesDuringTheRunIsAnError) {
  const CorpusStream stream = stream_of(scratch.write("a.txt", "a O\n\nb O\n"), 1);
  scratch.write("a.txt", "a O\n\na O\n");
  EXPECT_THAT([&] { pass_of(stream, 0); }, FailsWith<FileError>("a.txt: the corpus has changed", "line 3"));
}

TEST_F(Streaming, HeldOutSentencesLeaveTheWindowsAndHaveNoCopyInThem) {
  const std::vector<Sentence> sentences = random_sentences(400);
  TrainingCorpus corpus(default_recipe(), {}, {write("a.txt", sentences)}, 300, random::key(1), notes);
  corpus.drop_unlabelled_fields();
  Strings dev = texts_of(corpus.hold_out({.hold_out = 0.1}).value());
  const Strings train = pass_of(std::get<CorpusStream>(corpus.content), 0);
  EXPECT_EQ(dev.size(), 40);
  for (const std::string& text : dev) EXPECT_EQ(std::ranges::count(train, text), 0) << text;
  dev.insert(dev.end(), train.begin(), train.end());
  EXPECT_EQ(sorted(dev), sorted(texts_of(sentences)));
}

TEST_F(Streaming, TurnsOnByTheNumberOfTokensAndNotOfBytes) {
  const Recipe recipe = read_recipe(scratch.write("numbers.toml", R"(
    layers = [{ type = "dense_stream", stream = "x", size = 1000 }, { type = "softmax" }]
    data = { tags = { stream = "t", vocabulary = "tags.wl" } })"));
  scratch.write("tags.wl", "a\n");
  const auto streams = [&](const std::string& filler, int64_t lines) {
    std::string line = "|t 0:1 |x";
    for (int count = 0; count < 1000; ++count) line += filler;
    std::string text;
    for (line += '\n'; lines > 0; --lines) text += line;
    const fs::path file = scratch.write("large.ctf", text);
    const TrainingCorpus corpus(recipe, {read_word_lists(recipe, file), true}, {file}, std::nullopt, {},
                                notes);
    return std::holds_alternative<CorpusStream>(corpus.content);
  };
  EXPECT_FALSE(streams("  ", 10'000));
  EXPECT_TRUE(streams(" 1", 4 * kMostTokensInMemory / 1000));
}

struct StreamingRun : Streaming {
  StreamingRun() {
    // The first tags of spans are wrong, and must be rewritten in every window.
    std::string text = testing::trip_columns();
    for (size_t at = 0; (at = text.find("B-to", at)) != std::string::npos;) text[at] = 'I';
    for (const std::string city : {"oslo", "rome", "bern"})
      text += "from fare O\n" + city + " fare B-from\n\n";
    options = {.train = scratch.write("trips.txt", text), .epochs = 3, .minibatch = 40, .window = 100};
  }

  std::map<std::string, std::string> files_of(TrainOptions run, const std::string& folder) const {
    run.out = scratch / folder;
    train(run);
    return testing::contents_of(*run.out);
  }

  TrainOptions options;
};

TEST_F(StreamingRun, LearnsWhatARunInMemoryDoes) {
  options.epochs = 40;
  options.dev = options.train;
  const TrainResult streamed = train(options);
  options.window = 0;
  const TrainResult whole = train(options);
  EXPECT_EQ(streamed.parameters, whole.parameters);
  EXPECT_EQ(streamed.last_epoch.tokens, whole.last_epoch.tokens);
  EXPECT_GT(streamed.dev.value().heads[0].scores.total.f1(), 0.95);
}

TEST_F(StreamingRun, ResumesBitForBitFromAnyStep) {
  for (const char* settings : {"[training]\nhold_out = 0.1", "[training]\nepoch_tokens = 150"}) {
    options.config = scratch.write("settings.toml", settings);
    options.window = 100;
    fs::remove_all(scratch / "unbroken");
    const auto unbroken = files_of(options, "unbroken");

    fs::remove_all(scratch / "broken");
    TrainOptions broken = options;
    broken.out = scratch / "broken";
    broken.resume = true;
    broken.interrupted = [] { return true; };
    int stops = 0;
    for (bool done = false; !done; broken.window.reset()) {
      try {
        train(broken);
        done = true;
      } catch (const Interrupted&) {
        ++stops;
      }
    }
    EXPECT_GE(stops, 12);
    EXPECT_TRUE(testing::contents_of(*broken.out) == unbroken) << settings;
  }
}

TEST_F(StreamingRun, LengthensAFinishedRunButRefusesAnotherWindowOrOtherData) {
  options.config = scratch.write("trips.toml", testing::kTripRecipe);
  const auto unbroken = files_of(options, "unbroken");
  options.epochs = 2;
  files_of(options, "longer");
  options.epochs = 3;
  options.resume = true;
  EXPECT_TRUE(files_of(options, "longer") == unbroken);

  options.window = 50;
  EXPECT_THAT([&] { files_of(options, "longer"); }, FailsWith("the run had --window 100"));
  options.window.reset();
  options.train = scratch.write("other.txt", testing::trip_columns());
  EXPECT_THAT([&] { files_of(options, "longer"); }, FailsWith("had other --train"));
}

}  // namespace
}  // namespace plait
