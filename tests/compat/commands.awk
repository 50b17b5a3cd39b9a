# Turns `fx COMMAND --help` into one line for each thing that a user may rely on: flags, shot keys and their choices.
/^Usage: fx / { command = $3; sections = "" }
/^  -/ { print "flag", command, $1 }
/^\[/ { sections = $0 }
sections != "" && $2 == "=" {
    choices = match($0, /\([a-z0-9-]+(\|[a-z0-9-]+)+/) ? substr($0, RSTART + 1, RLENGTH - 1) : ""
    for (s = split(sections, section, " "); s > 0; s--) {
        print "key", section[s], $1
        for (c = split(choices, choice, "|"); c > 0; c--) print "choice", section[s], $1, choice[c]
    }
}
