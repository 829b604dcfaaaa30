// The formats that plait knows and does not read.

#include <algorithm>
#include <system_error>

#include "plait/core/format.h"
#include "plait/corpus/formats/formats.h"
#include "plait/io/number.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using namespace std::string_view_literals;

struct Unread {
  std::string_view name;
  std::string_view way_out;
  bool (*claims)(const Head& head);
};

constexpr std::string_view kUnpack = "unpack it, and name the corpus inside; only gzip is read as it is";
constexpr std::string_view kToJsonLines =
    "write its sentences as JSON Lines, each with 'text', 'entities' and 'intent'";
constexpr size_t kLines = 200;

bool starts(const Head& head, std::string_view magic) { return head.bytes.starts_with(magic); }
bool holds(const Head& head, std::string_view part) { return head.bytes.find(part) != std::string::npos; }
bool is_zip(const Head& head) { return starts(head, "PK\3\4") || starts(head, "PK\5\6"); }

bool has_line(const Head& head, std::string_view start) {
  return std::ranges::any_of(head.lines(kLines),
                             [&](std::string_view line) { return line.starts_with(start); });
}

bool has_file(const Head& head, std::string_view name) {
  std::error_code error;
  return head.is_folder && std::filesystem::exists(head.path / name, error);
}

// As in "T1<tab>PER 0 8<tab>Ada Lind".
bool is_brat(const Head& head) {
  const std::vector<std::string_view> lines = head.lines(1);
  if (has_file(head, "annotation.conf") || (head.extension == ".ann" && lines.empty())) return true;
  if (lines.empty() || !lines[0].starts_with('T') || std::ranges::count(lines[0], '\t') != 2) return false;
  std::string_view rest = lines[0].substr(1);
  return io::parse_integer(io::take_word(rest)) && !io::take_word(rest).empty() &&
         io::parse_integer(io::take_word(rest)) && lines[0].find(' ') < lines[0].rfind('\t');
}

bool is_xml(const Head& head) {
  const std::string start = io::ascii_lower(head.text().substr(0, 9));
  return start.starts_with("<?xml") || start == "<!doctype" ||
         (start.starts_with('<') &&
          (head.extension == ".xml" || head.extension == ".xmi" || head.extension == ".html"));
}

// One object of columns, each from row numbers to values, or of rows by their numbers.
bool is_data_frame(const Head& head) {
  const JsonOutline& json = head.json;
  if (json.opening != "{\"" || json.has_several_values || json.keys.empty()) return false;
  const auto are_numbers = [](const JsonOutline::Keys& keys) {
    return std::ranges::all_of(keys,
                               [](const std::string& key) { return io::parse_integer(key).has_value(); });
  };
  return json.keys.size() > 1 && (are_numbers(json.keys[0]) || are_numbers(json.keys[1])) &&
         std::ranges::all_of(json.keys[0], [&](const std::string& key) {
           return holds(head, key + "\":{") || holds(head, key + "\": {");
         });
}

constexpr Unread kBinary[] = {
    {"UTF-16 or UTF-32 text", "save it as UTF-8",
     [](const Head& head) {
       return starts(head, "\xFF\xFE") || starts(head, "\xFE\xFF") || starts(head, "\0\0\xFE\xFF"sv);
     }},
    {"an Excel workbook", "save the sheet as \"CSV UTF-8\"",
     [](const Head& head) {
       return starts(head, "\xD0\xCF\x11\xE0") ||
              (is_zip(head) && (head.extension.starts_with(".xls") || holds(head, "xl/work")));
     }},
    {"an OpenDocument file", "save the sheet as CSV in UTF-8",
     [](const Head& head) { return is_zip(head) && holds(head, "vnd.oasis.opendocument"); }},
    {"a Dialogflow agent in a zip archive", "convert it with `rasa data convert nlu` of Rasa 2",
     [](const Head& head) { return is_zip(head) && holds(head, "agent.json"); }},
    {"a zip archive", kUnpack, is_zip},
    {"a tar archive", kUnpack,
     [](const Head& head) {
       return head.bytes.size() > 263 && head.bytes.compare(257, 5, "ustar") == 0 && holds(head, "\0"sv);
     }},
    {"a bzip2 file", kUnpack,
     [](const Head& head) { return starts(head, "BZh") && head.bytes.find("1AY&SY") == 4; }},
    {"an xz file", kUnpack,
     [](const Head& head) {
       return starts(head,
                     "\xFD"
                     "7zXZ");
     }},
    {"a Zstandard file", kUnpack, [](const Head& head) { return starts(head, "\x28\xB5\x2F\xFD"); }},
    {"a 7z archive", kUnpack, [](const Head& head) { return starts(head, "7z\xBC\xAF"); }},
    {"gzip within gzip", "gunzip it once", [](const Head& head) { return starts(head, "\x1F\x8B"); }},
    {"a Parquet file",
     "write JSON Lines with pandas.read_parquet(FILE).to_json(OUT, orient='records', lines=True)",
     [](const Head& head) {
       return starts(head, "PAR1") && (head.extension == ".parquet" || holds(head, "\0"sv));
     }},
    {"an Arrow data set", "write JSON Lines with the to_json of Hugging Face's datasets",
     [](const Head& head) {
       return starts(head, "ARROW1\0"sv) || starts(head, "\xFF\xFF\xFF\xFF") ||
              has_file(head, "dataset_info.json") || has_file(head, "dataset_dict.json");
     }},
    {"a spaCy DocBin", "load it with spaCy, and write each doc.to_json() on a line",
     [](const Head& head) { return head.extension == ".spacy" || starts(head, "\x78\x9C"); }},
    {"a SQLite database", "export the annotations as JSON Lines, as `prodigy db-out` does",
     [](const Head& head) { return starts(head, "SQLite format 3\0"sv); }},
    {"a Python pickle", kToJsonLines,
     [](const Head& head) {
       return head.bytes.size() > 1 && head.bytes[0] == '\x80' && head.bytes[1] >= 2 && head.bytes[1] <= 5;
     }},
    {"a PDF file", kToJsonLines, [](const Head& head) { return starts(head, "%PDF-"); }},
};

constexpr Unread kText[] = {
    {"a Git LFS pointer", "fetch the file itself with `git lfs pull`",
     [](const Head& head) { return starts(head, "version https://git-lfs"); }},
    {"brat's standoff format", "convert it to columns with brat's tools/anntoconll.py", is_brat},
    {"Rasa's Markdown", "convert it with `rasa data convert nlu -f yaml` of Rasa 2",
     [](const Head& head) { return has_line(head, "## intent:") && !has_line(head, "nlu:"); }},
    {"a Dialogflow export", "convert the agent's folder with `rasa data convert nlu` of Rasa 2",
     [](const Head& head) {
       return has_file(head, "agent.json") || head.json.has(0, "userSays") ||
              head.json.has(0, "isTemplate") || head.json.has(0, "trainingPhrases") ||
              head.json.has(0, "webhookUsed");
     }},
    {"LUIS's .lu format", "convert it to JSON with `bf luis:convert`",
     [](const Head& head) { return head.extension == ".lu"; }},
    {"the YAML of snips-nlu", "convert it to JSON with `snips-nlu generate-dataset`",
     [](const Head& head) { return has_line(head, "type: intent") && has_line(head, "utterances:"); }},
    {"an Alexa interaction model", kToJsonLines,
     [](const Head& head) { return head.json.has(0, "interactionModel"); }},
    {"a Watson Assistant skill", "export its intents as CSV",
     [](const Head& head) {
       return head.json.has(0, "dialog_nodes") ||
              (head.json.has(0, "intents") && head.json.has(1, "examples"));
     }},
    {"spaCy 2's training JSON", "write pairs such as [\"text\", {\"entities\": [[0, 4, \"label\"]]}]",
     [](const Head& head) { return head.json.has(0, "paragraphs") && head.json.has(1, "sentences"); }},
    {"a data frame's JSON by columns or by index", "write it with to_json(OUT, orient='records')",
     is_data_frame},
    {"Python source", "write the list with json.dump",
     [](const Head& head) {
       return head.extension == ".py" || has_line(head, "TRAIN_DATA = [") ||
              head.text().starts_with("[(\"") || head.text().starts_with("[('");
     }},
    {"WebAnno's TSV", "export the project as CoNLL 2002",
     [](const Head& head) { return head.text().starts_with("#FORMAT=WebAnno"); }},
    {"XML", kToJsonLines, is_xml},
};

void refuse_among(std::span<const Unread> formats, const Head& head) {
  for (const Unread& format : formats) {
    if (format.claims(head))
      fail<FileError>("{}: this is {}, which plait does not read; {}", head.path.string(), format.name,
                      format.way_out);
  }
}

}  // namespace

void refuse_binary_formats(const Head& head) { refuse_among(kBinary, head); }

void refuse_other_formats(const Head& head) {
  // Read as columns, its last word would pass for a tag.
  if (const auto name = head.path.filename(); name == "seq.in" || name == "seq.in.gz" || name == "seq.out")
    fail<FileError>("{}: name the folder that holds this file", head.path.string());
  refuse_among(kText, head);
}

}  // namespace plait::corpus
