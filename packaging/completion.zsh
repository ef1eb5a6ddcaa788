#compdef stackpipe
# Commands and options come from --help. Anything else is a file.
local -a found
if ((CURRENT == 2)); then
  found=(${(f)"$($words[1] --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1:/p')"})
  _describe command found
elif [[ $words[CURRENT] == -* ]]; then
  found=(${(f)"$($words[1] $words[2] --help 2>/dev/null | sed -n 's/^  ....\(--[a-z-]*\).*/\1/p')"})
  _describe option found
else
  _files
fi
