# Prints docs/shot-keys.md, from the help of the program that is named:
#
#     sh docs/shot-keys.sh build/fx > docs/shot-keys.md
set -eu
help=$("$1" run --help)

cat <<'TEXT'
# Shot keys

This is `fx run --help`, as tables. [shots.md](shots.md) has the syntax, and how to use the keys.
`sh docs/shot-keys.sh build/fx > docs/shot-keys.md` makes this page, so do not edit it.

A default is the preset `dust`'s, followed by those of the presets that differ. `auto` is fitted to the shot. A keyable
value may also be written `FRAME: VALUE, FRAME: VALUE`. Sections with a `NAME` can be repeated, under names of your own.

TEXT

printf '%s\n' "$help" | awk '
function escaped(text) {
    gsub(/[|]/, ", ", text)
    gsub(/[*<]/, "\\\\&", text)
    return text
}

# "  key = default ; meaning (unit, range; keyable; preset: default)"
function row(line,    key, value, meaning, takes, notes, count, n) {
    key = $1
    value = substr(line, index(line, "=") + 1, index(line, ";") - index(line, "=") - 1)
    gsub(/^ +| +$/, "", value)
    if (value != "") value = "`" value "`"
    match(line, / [(][^(]*[)]$/)
    meaning = substr(line, index(line, ";") + 2, RSTART - index(line, ";") - 2)
    count = split(substr(line, RSTART + 2, RLENGTH - 3), notes, "; ")
    takes = notes[1]
    for (n = 2; n <= count; n++) {
        if (notes[n] == "keyable") takes = takes "; keyable"
        else value = value "; " notes[n]
    }
    return "| `" key "` | " value " | " escaped(takes) " | " escaped(meaning) " |\n"
}

/^\[/ {
    if (!($0 in rows)) headings[++sections] = $0
    heading = $0
    rows[heading] = rows[heading] ""
    next
}
sections && NF { rows[heading] = rows[heading] row($0) }
!sections && /^(Usage|  )/ { usage = usage $0 "\n" }

END {
    printf "```\n%s```\n", usage
    for (s = 1; s <= sections; s++) {
        printf "\n## `%s`\n\n| Key | Default | Takes | Meaning |\n|---|---|---|---|\n", headings[s]
        printf "%s", rows[headings[s]]
    }
}'
