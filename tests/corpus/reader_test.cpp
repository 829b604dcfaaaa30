// What holds for every format.

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>
#include <unistd.h>

#include <functional>
#include <set>

#include "corpus/reading.h"
#include "plait/io/json.h"

namespace plait::corpus {
namespace {

using namespace plait::testing;
using namespace std::string_literals;
using io::Value;

struct PublicFormats : PublicData {
  PublicFormats() : PublicData("formats") {}
};

TEST_F(PublicFormats, GiveTheirListedCounts) {
  struct Case {
    const char *name, *format;
    size_t sentences, entities, intents;
  };
  for (const Case& listed : {Case{"rasa-project", "rasa", 578, 258, 17},
                             {"rasa.json", "rasa", 42, 14, 4},
                             {"luis.json", "luis", 200, 169, 64},
                             {"snips.json", "snips", 300, 681, 1},
                             {"spacy.json", "spacy", 2, 3, 0},
                             {"prodigy.jsonl", "prodigy", 100, 47, 0},
                             {"doccano.jsonl", "doccano", 454, 444, 0},
                             {"slurp.jsonl", "jsonl", 100, 108, 40},
                             {"banking77.csv", "csv", 3080, 0, 77},
                             {"fasttext.txt", "fasttext", 7, 0, 4},
                             {"xsid.conll", "columns", 300, 604, 15},
                             {"uner.iob2", "columns", 1000, 1075, 0},
                             {"germeval.tsv", "columns", 2, 5, 0},
                             {"tweets.conll", "columns", 1000, 1730, 0}}) {
    SCOPED_TRACE(listed.name);
    const Reading reading = read_path(data(listed.name));
    size_t entities = 0;
    std::set<std::string> intents;
    for (const Record& record : reading.records) {
      if (record.sentence.entities) entities += record.sentence.entities->size();
      for (const std::string& tag : record.sentence.tags.value_or(Strings()))
        entities += tag.starts_with("B-") ? 1 : 0;
      if (record.sentence.intent) intents.insert(*record.sentence.intent);
    }
    EXPECT_EQ(format_of(data(listed.name), {}), listed.format);
    EXPECT_EQ(std::tuple(reading.records.size(), entities, intents.size()),
              std::tuple(listed.sentences, listed.entities, listed.intents));
    if (std::filesystem::is_directory(data(listed.name))) continue;
    EXPECT_EQ(read_as("no-extension", gzipped(read_file(data(listed.name)))).sentences, reading.sentences);
  }
}

TEST_F(PublicFormats, TweetsWithoutBlankLinesDrawAMessage) {
  std::string text = read_file(data("tweets.conll"));
  text.erase(std::unique(text.begin(), text.end(), [](char a, char b) { return a == '\n' && b == '\n'; }),
             text.end());
  EXPECT_THAT(read_as("tweets.conll", text).warnings, Says("no blank line ends a sentence"));
}

TEST(UnreadFormats, AreRefusedByNameWithTheWayOut) {
  for (const auto& [name, bytes, format, way_out] : std::vector<std::array<std::string, 4>>{
           {"a.ann", "T1\tPER 0 8\tAda Lind\nT2\tLOC 18 22\tOslo\n", "brat", "anntoconll"},
           {"a.md", "## intent:book\n- fly to [Oslo](city)\n", "Rasa's Markdown", "rasa data convert"},
           {"a.spacy", "\x78\x9C\1\2", "DocBin", "to_json"},
           {"a", "PAR1\0\1"s, "Parquet", "read_parquet"},
           {"a.xlsx", "PK\3\4", "Excel", "CSV"},
           {"a.csv", "PK\3\4", "zip", "unpack"},
           {"a.json", R"([{"data": [{"text": "hi"}], "isTemplate": false}])", "Dialogflow", "convert"},
           {"a", "<?xml version=\"1.0\"?>\n<a/>", "XML", "JSON Lines"},
           {"a.csv",
            "\xFF\xFE"
            "a\0"s,
            "UTF-16", "UTF-8"},
           {"a.jsonl", "version https://git-lfs.github.com/spec/v1\n", "Git LFS", "git lfs pull"}}) {
    const Scratch scratch;
    const auto path = scratch.write(name, bytes);
    EXPECT_THAT([&] { read_path(path); }, FailsWith<FileError>(format, way_out));
  }
}

TEST(CorpusReaders, TellTheFormatOfAPipeByItsContent) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  const std::string bytes = gzipped("text,label\nhi there,greet\n");
  ASSERT_EQ(::write(ends[1], bytes.data(), bytes.size()), std::ssize(bytes));
  ::close(ends[1]);
  const std::string path = "/dev/fd/" + std::to_string(ends[0]);
  EXPECT_EQ(format_of(path, {}), "columns");
  EXPECT_FALSE(can_seek(path, {}));
  EXPECT_THAT(read_path(path).sentences, ::testing::ElementsAre("hi there =greet"));
  ::close(ends[0]);
}

TEST(CorpusReaders, NameAWrongOption) {
  EXPECT_THAT([] { read_as("a", "a O", {.format = "jsnol"}); }, FailsWith("did you mean 'json"));
  EXPECT_THAT([] { read_as("a", "a O", {.fields = {{"tag", "2"}}}); }, FailsWith("did you mean 'tags'"));
  EXPECT_THAT([] { read_as("a", "a O", {.offsets = "utf16"}); }, FailsWith("did you mean 'utf-16'"));
}

// A generated sentence, in which each entity is one word.
struct Sample {
  Strings words, labels;
  std::string intent;

  std::string join(const std::function<std::string(const std::string& word, const std::string& label)>& write,
                   const char* between = " ") const {
    std::string all;
    for (size_t i = 0; i < words.size(); ++i) all += (i > 0 ? between : "") + write(words[i], labels[i]);
    return all;
  }
  std::string text() const {
    return join([](auto word, auto) { return word; });
  }
  std::string marked() const {
    return join([](auto word, auto label) { return label.empty() ? word : "[" + word + "](" + label + ")"; });
  }
  static std::string tag(const std::string& label) { return label.empty() ? "O" : "B-" + label; }

  Value entities(const std::function<Value(int64_t start, int64_t end, const std::string& label)>& write,
                 bool in_utf16 = false) const {
    Value::List all;
    for (int64_t i = 0, start = 0; i < std::ssize(words); ++i) {
      const int64_t end =
          start + std::ssize(io::code_point_starts(words[i])) - 1 + (in_utf16 && words[i] == "🎉" ? 1 : 0);
      if (!labels[i].empty()) all.push_back(write(start, end, labels[i]));
      start = end + 1;
    }
    return all;
  }
};
using Samples = std::vector<Sample>;

Samples generate() {
  Samples samples(*rc::gen::inRange(2, 6));
  for (Sample& sample : samples) {
    sample.intent = *rc::gen::element<std::string>("go", "stay", "ask/fare");
    for (int count = *rc::gen::inRange(2, 7); count > 0; --count) {
      sample.words.push_back(*rc::gen::element<std::string>("to", "Zürich", "北京", "🎉", ",", ";", "\"",
                                                            "it's", "7", "word", "#tbt", "a\\b", "{"));
      sample.labels.push_back(*rc::gen::element<std::string>("", "", "city", "to.date"));
    }
  }
  return samples;
}

std::string cell(const std::string& text) {
  std::string all = "\"";
  for (const char c : text) all.append(c == '"' ? 2 : 1, c);
  return all + "\"";
}

std::string each(const Samples& samples, const std::function<std::string(const Sample&)>& write,
                 const char* between = "\n") {
  std::string all;
  for (const Sample& sample : samples) all += (all.empty() ? "" : between) + write(sample);
  return all;
}

// The same sentences in each format: its file's name, its bytes, and whether it holds tokens.
std::vector<std::tuple<std::string, std::string, bool>> written(const Samples& samples) {
  using Table = Value::Table;
  const auto objects = [&](const std::function<Value(const Sample&)>& write, const char* between = "\n") {
    return each(samples, [&](const Sample& sample) { return io::to_json(write(sample)); }, between);
  };
  const auto triple = [](int64_t start, int64_t end, const std::string& label) {
    return Value(Value::List{start, end, label});
  };
  const auto object = [](int64_t start, int64_t end, const std::string& label) {
    return Value(Table{{"start", start}, {"end", end}, {"label", label}});
  };
  const auto inclusive = [](int64_t start, int64_t end, const std::string& label) {
    return Value(Table{{"startPos", start}, {"endPos", end - 1}, {"entity", label}});
  };
  const auto result = [](int64_t start, int64_t end, const std::string& label) {
    return Value(Table{{"value", Table{{"start", start}, {"end", end}, {"labels", Value::List(1, label)}}}});
  };
  const auto tags = [](const Sample& s) {
    return s.join([](auto, auto label) { return Sample::tag(label); });
  };
  const auto task = [&](const Sample& s) {
    Value results = s.entities(result);
    results.as<Value::List>()->emplace_back(Table{{"value", Table{{"choices", Value::List(1, s.intent)}}}});
    return Table{{"data", Table{{"text", s.text()}}},
                 {"annotations", Value::List(1, Table{{"result", results}})}};
  };
  const auto rows = [&](const Sample& s) {
    const std::string id = std::to_string(&s - samples.data());
    return s.join(
        [&](auto word, auto label) {
          return id + "," + cell(word) + "," + Sample::tag(label) + "," + s.intent;
        },
        "\n");
  };
  const auto columns = [](const Sample& s) {
    return "# intent = " + s.intent + "\n" +
           s.join([](auto word, auto label) { return word + "\t" + Sample::tag(label); }, "\n");
  };
  return {
      {"own.jsonl", objects([&](const Sample& s) {
         return Table{{"text", s.text()}, {"entities", s.entities(triple)}, {"intent", s.intent}};
       }),
       false},
      {"prodigy.jsonl", objects([&](const Sample& s) {
         return Table{
             {"text", s.text()}, {"spans", s.entities(object)}, {"label", s.intent}, {"answer", "accept"}};
       }),
       false},
      {"spacy.json",
       "[" +
           objects(
               [&](const Sample& s) {
                 return Value::List{
                     s.text(), Table{{"entities", s.entities(triple)}, {"cats", Table{{s.intent, 1.0}}}}};
               },
               ",\n") +
           "]",
       false},
      {"studio.json", "[" + objects(task, ",") + "]", false},
      {"luis.json",
       R"({"luis_schema_version": "7", "utterances": [)" +
           objects(
               [&](const Sample& s) {
                 return Table{
                     {"text", s.text()}, {"intent", s.intent}, {"entities", s.entities(inclusive, true)}};
               },
               ",") +
           "]}",
       false},
      {"nlu.yml",
       "nlu:\n" + each(samples,
                       [](const Sample& s) {
                         return "- intent: " + s.intent + "\n  examples: |\n    - " + s.marked();
                       }),
       false},
      {"slots.csv",
       "text;tags;intent\n" +
           each(samples, [&](const Sample& s) { return cell(s.text()) + ";" + tags(s) + ";" + s.intent; }),
       true},
      {"tokens.csv", "sentence_id,word,tag,intent\n" + each(samples, rows), true},
      {"columns.txt", each(samples, columns, "\n\n"), true},
  };
}

TEST(CorpusReaders, KeepTheLineEndsOfTheFilesStartInALaterChunk) {
  // Excel for the Mac ends rows with CR, and the lines in a cell with LF.
  const Scratch scratch;
  const auto path = scratch.write(
      "in.csv",
      "text,intent\rhi,greet\rhello,greet\rhey,greet\rso long,bye\r\"see\nyou\nsoon\",bye\rciao,bye");
  Strings sentences;
  io::Bookmark bookmark;
  for (Record record; !bookmark.at_end;) {
    const auto reader = open(path, {}, {}, bookmark);
    if (reader->next(record)) sentences.push_back(spelled(record.sentence));
    bookmark = reader->bookmark();
  }
  EXPECT_THAT(sentences, ::testing::ElementsAre("hi =greet", "hello =greet", "hey =greet", "so long =bye",
                                                "see\nyou\nsoon =bye", "ciao =bye"));
}

RC_GTEST_PROP(CorpusReaders, GiveBackWhatWasWrittenWholeInChunksAndGzipped, ()) {
  const Samples samples = generate();
  const auto files = written(samples);
  const auto& [name, bytes, has_tokens] =
      files[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, files.size()))];
  RC_LOG() << bytes;
  Strings expected;
  for (const Sample& sample : samples) {
    const auto token = [](auto word, auto label) { return word + "/" + Sample::tag(label); };
    expected.push_back((has_tokens ? sample.join(token) : sample.marked()) + " =" + sample.intent);
  }
  const Scratch scratch;
  for (const auto& path : {scratch.write(name, bytes), scratch.write(name + ".gz", gzipped(bytes))}) {
    const Reading whole = read_path(path);
    RC_ASSERT(whole.sentences == expected);
    io::Bookmark bookmark;
    Record record;
    for (size_t i = 0; i < expected.size(); ++i) {
      const auto reader = open(path, {}, {}, bookmark);
      RC_ASSERT(reader->next(record));
      RC_ASSERT(spelled(record.sentence) == expected[i] && record.line == whole.lines[i]);
      bookmark = reader->bookmark();
    }
    RC_ASSERT(!open(path, {}, {}, bookmark)->next(record));
  }
}

}  // namespace
}  // namespace plait::corpus
