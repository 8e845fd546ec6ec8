# cmake -DFOLDER=… -DCOMMANDS=a,b -DOUTPUT=… -P list_commands.cmake
# Each command describes itself in the first line of its help. To ask them all for `topgan --help` would take seconds.
string(REPLACE , ";" commands ${COMMANDS})
foreach(command IN LISTS commands)
  execute_process(COMMAND ${FOLDER}/${command} --help OUTPUT_VARIABLE help COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "\\.[ \n].*" "." first_sentence "${help}")
  string(APPEND entries "{\"${command}\", R\"text(${first_sentence})text\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${entries}")
