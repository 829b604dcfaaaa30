#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "plait/data/sentence.h"
#include "plait/io/bookmark.h"

namespace plait::corpus {

// What settles a file that has more than one reading. What is empty is found out from the file.
struct ReadOptions {
  std::string format;                         // --format
  std::map<std::string, std::string> fields;  // --fields: "text", "tags", "entities" or "intent" to a key, a
                                              // column's name or number (from 1, or -1), or "none"; and
                                              // "list" to the key of one list in a JSON document
  std::string offsets;                        // --offsets: "code-points", "utf-16", "utf-8" or "nfc"
  std::vector<std::string> tag_names;         // --tag-names: of tags that are numbers
  std::vector<std::string> intent_names;      // --intent-names
};

// The names of CoNLL-U's columns, in their order.
inline constexpr std::array kConlluColumns = {"id",    "form", "lemma",  "upos", "xpos",
                                              "feats", "head", "deprel", "deps", "misc"};

// Columns that a recipe names for files with a token on each row. 0 leaves one to the reader. The options'
// `fields` come first.
struct RecipeColumns {
  struct Set {
    int64_t words = 0, tags = 0, intent = 0;
    std::vector<int64_t> more;  // for further heads
  };
  Set columns;  // from 1, or from -1 on the right
  Set conllu;
};

struct Record {
  data::LabelledSentence sentence;             // text has offsets in code points, whatever the file counts
  std::vector<std::vector<std::string>> more;  // for each further column, a cell for each token
  int64_t line = 0;                            // where it starts, or its number in a file of one line
};

// What a reader has to tell about all that it has read.
struct Findings {
  std::string format;
  std::vector<std::string> notes;  // such as which columns or keys it took
  std::vector<std::string> warnings;
  data::Glossary glossary;  // synonyms, look-ups and patterns
};

class Reader {
 public:
  virtual ~Reader() = default;

  // Overwrites `record`, whose memory it reuses. False at the end.
  virtual bool next(Record& record) = 0;
  // The file that the last record stands in, for messages.
  virtual const std::string& file() const = 0;
  // After the last record, with all that was found out about the file.
  virtual io::Bookmark bookmark() const = 0;
  virtual Findings findings() const = 0;
};

std::vector<std::string> format_names();  // with "ctf"
// The name of the format of a file or a folder. Reads nothing of a pipe.
std::string format_of(const std::filesystem::path& path, const ReadOptions& options);
// Whether `open` can go on from a bookmark at little cost. Not so for a pipe, gzip, or one whole document.
bool can_seek(const std::filesystem::path& path, const ReadOptions& options);
// Of the file that holds the words.
int64_t size_in_bytes(const std::filesystem::path& path, const ReadOptions& options);
// Not for CTF, which holds ids and stays with io::read_ctf.
std::unique_ptr<Reader> open(const std::filesystem::path& path, const ReadOptions& options,
                             const RecipeColumns& columns = {}, const io::Bookmark& start = {});
// An object of JSON Lines that a program hands over. `where` names it in errors.
data::LabelledSentence parse_sentence(std::string_view json, const std::string& where,
                                      const ReadOptions& options = {});

}  // namespace plait::corpus
