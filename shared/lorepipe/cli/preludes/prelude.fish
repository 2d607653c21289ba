# Completion for commitlore and the cl- tools. Keep this file in ~/.config/fish/conf.d.

# Prints the command and verbs typed so far, and how many operands follow them:
# -1 while a flag waits for its value.
function __lorepipe_read
    set -l words (commandline -opc)
    set -l place (string replace -r '.*/' '' -- $words[1])
    set -l operands 0
    set -l owed 0
    for word in $words[2..-1]
        if test $owed -gt 0
            set owed (math $owed - 1)
        else if string match -qr -- '^-[-\w]*$' $word
            set owed (count (string match -- "$place $word" $__lorepipe_values))
        else if contains -- "$place $word" $__lorepipe_places
            set place "$place $word"
        else if not string match -q -- '-*' $word
            set operands (math $operands + 1)
        end
    end
    test $owed -gt 0; and set operands -1
    printf '%s\n' $place $operands
end

# Whether the line has reached a place, and a number of operands: "cl-capture" -eq 0.
function __lorepipe_at --argument-names place comparison number
    set -l line (commandline -pc | string collect)
    if test "$line" != "$__lorepipe_line"
        set -g __lorepipe_line $line
        set -g __lorepipe_reached (__lorepipe_read)
    end
    test "$__lorepipe_reached[1]" = $place; or return 1
    test -z "$comparison"; or test $__lorepipe_reached[2] $comparison $number
end

function __lorepipe_revisions
    set -l typed (commandline -ct | string replace -r -- '^--[-\w]+=' '')
    if contains -- -- (commandline -opc)
        __fish_complete_path $typed
        return
    end
    set -l start (string match -r -- '.*\.\.' $typed)
    printf '%s\n' "$start"HEAD "$start"(git rev-parse --symbolic --branches --tags --remotes 2>/dev/null)
end
