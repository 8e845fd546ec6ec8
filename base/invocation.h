// For messages that give the user a command to type.
#pragma once

#include <string>
#include <string_view>

namespace topgan {

// The word in quotes, if a shell would not take it as it is. The result is printable, whatever the word.
std::string shell_word(std::string_view word);

// What starts one of topgan's commands in the way that this program was started, ready for a shell: such as
// "build/bin/generate", or "topgan generate". Without a name, what starts this program.
std::string invocation(std::string_view command = {});

// What starts this program from any working folder.
std::string absolute_invocation();

}  // namespace topgan
