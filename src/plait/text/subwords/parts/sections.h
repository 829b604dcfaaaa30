#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

// The frame of the stored form: a signature, arrays that can be used where they lie, and a checksum.
// docs/formats.md specifies it.
namespace plait::text::subwords {

inline constexpr size_t kSectionAlignment = 8;

class SectionWriter {
 public:
  SectionWriter();

  void text(std::string_view bytes);
  template <class Values>
  void array(const Values& values) {
    text({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(values[0])});
  }
  template <class T>
  void record(const T& value) {
    array(std::span(&value, 1));
  }

  std::string finish();

 private:
  std::string bytes_;
};

// Gives the sections in the order that they were written.
class SectionReader {
 public:
  // `bytes` are aligned, and outlive what is read from them.
  SectionReader(std::string_view bytes, std::string_view name);

  std::string_view text();
  template <class T>
  std::span<const T> array() {
    const std::string_view bytes = text();
    require(bytes.size() % sizeof(T) == 0, "a section's size");
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <class T>
  T record() {
    const std::span<const T> values = array<T>();
    require(values.size() == 1, "a section's size");
    return values[0];
  }

  // Throws unless `what` is right.
  void require(bool right, std::string_view what) const;
  void finish() const { require(rest_.empty(), "the number of sections"); }

 private:
  std::string_view rest_;
  std::string_view name_;
};

}  // namespace plait::text::subwords
