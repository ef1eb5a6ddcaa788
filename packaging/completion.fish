# Commands and options come from --help. Anything else is a file.
function __stackpipe_commands
    stackpipe --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\)  */\1\t/p'
end

function __stackpipe_options
    stackpipe (commandline -opc)[2] --help 2>/dev/null | sed -n 's/^  ....\(--[a-z-]*\).*/\1/p'
end

complete -c stackpipe -f -n __fish_use_subcommand -a '(__stackpipe_commands)'
complete -c stackpipe -n 'string match -q -- "-*" (commandline -ct)' -a '(__stackpipe_options)'
