#include "io/json.h"

#include <nlohmann/json.hpp>

#include "base/errors.h"

namespace topgan::io {
namespace {

using nlohmann::json;

// Reads the text without keeping it, so that what is past the limits never takes memory.
class Inspector final : public nlohmann::json_sax<json> {
 public:
  explicit Inspector(std::string_view name) : name_(name) {}

  bool null() override { return count(); }
  bool boolean(bool /*value*/) override { return count(); }
  bool number_integer(number_integer_t /*value*/) override { return count(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return count(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return count(); }
  bool string(string_t& /*value*/) override { return count(); }
  bool binary(binary_t& /*value*/) override { return count(); }
  bool key(string_t& /*value*/) override { return true; }
  bool start_object(size_t /*size*/) override { return enter(); }
  bool start_array(size_t /*size*/) override { return enter(); }
  bool end_object() override { return leave(); }
  bool end_array() override { return leave(); }

  bool parse_error(size_t /*position*/, const std::string& /*token*/, const json::exception& error) override {
    // The library's message is "[its code] parse error at line L, column C: …", and may quote a long token.
    constexpr size_t kLongestMessage = 300;
    const std::string_view message = error.what();
    throw UserError("{} is not valid JSON: {}. Correct it there, and save it as UTF-8.", name_,
                    message.substr(message.find("] ") + 2, kLongestMessage));
  }

 private:
  bool count() {
    if (++values_ > kMaxJsonValues)
      throw UserError("{} is past the limit of {} values.", name_, kMaxJsonValues);
    return true;
  }
  bool enter() {
    if (++depth_ > kMaxJsonDepth) {
      throw UserError("{} is nested past the limit of {} levels.", name_, kMaxJsonDepth);
    }
    return count();
  }
  bool leave() {
    --depth_;
    return true;
  }

  std::string_view name_;
  size_t values_ = 0;
  size_t depth_ = 0;
};

}  // namespace

json parse_json(std::string_view text, std::string_view name) {
  if (text.size() > kMaxJsonBytes) {
    throw UserError("{} is past the limit of {} MiB for JSON.", name, kMaxJsonBytes >> 20);
  }
  Inspector inspector(name);
  json::sax_parse(text, &inspector);
  return json::parse(text);
}

}  // namespace topgan::io
