#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <string_view>

namespace shardsmith {

inline std::string random_bytes(std::mt19937& random, size_t length) {
  std::string bytes(length, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

inline std::string random_text(std::mt19937& random, size_t length, std::string_view alphabet) {
  std::string text(length, '\0');
  for (char& c : text) c = alphabet[random() % alphabet.size()];
  return text;
}

/// A one-pixel GIF that the comment makes distinct. The comment has 1 to 255 bytes.
inline std::string tiny_gif(const std::string& comment) {
  using namespace std::string_literals;
  return "GIF89a\1\0\1\0\0\0\0!\xFE"s + static_cast<char>(comment.size()) + comment +
         "\0,\0\0\0\0\1\0\1\0\0\2\2\x44\1\0;"s;
}

class ScratchFolder {
 public:
  ScratchFolder() : root_(std::filesystem::temp_directory_path() / "shardsmith-XXXXXX") {
    if (mkdtemp(root_.data()) == nullptr) throw std::runtime_error("cannot make " + root_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  std::string path(const std::string& name) const { return root_ + "/" + name; }
  std::string write(const std::string& name, std::string_view contents) const {
    std::ofstream(path(name), std::ios::binary) << contents;
    return path(name);
  }

 private:
  std::string root_;
};

}  // namespace shardsmith
