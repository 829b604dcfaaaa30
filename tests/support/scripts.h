#pragma once

#include <random>
#include <string>
#include <vector>

// Generated text in several scripts, with all that makes text hard to split.
namespace plait::testing {

inline std::string random_text(std::mt19937& generator, size_t most_pieces) {
  static const std::vector<std::string> pieces = {"to",     "Oslo",     "Rome",   "st",
                                                  "é",      "e\u0301",  "I",      "ışık",
                                                  "n't",    "4",        "37",     "kg",
                                                  ".",      ",",        "'",      "’",
                                                  "-",      "/",        ":",      "@",
                                                  "#",      "_",        "!",      "$",
                                                  "+",      "<",        "(",      ")",
                                                  " ",      " ",        " ",      " ",
                                                  "\t",     "\n",       "\r\n",   "\n\n",
                                                  "北京",   "。",       "대구",   "까지",
                                                  "ไป",     "เก็ต",      "ب",      "بغداد",
                                                  "दिल्ली",  "👍",       "🏽",     "❤\uFE0F",
                                                  "🇳🇴",     "Ｏｓｌｏ", "１８",   "http://a.b/c",
                                                  "\u200B", "\u200D",   "\u00AD", "\u00A0",
                                                  "\u202E", "\uFEFF"};
  std::string text;
  for (size_t count = generator() % (most_pieces + 1); count > 0; --count)
    text += pieces[generator() % pieces.size()];
  return text;
}

}  // namespace plait::testing
