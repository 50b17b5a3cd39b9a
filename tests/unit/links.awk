# Prints each relative link of the given Markdown files that leads to no file, or to no heading as GitHub names them.
# A heading can be found only in a file that is given.

function tidied(path) {
    while (sub(/[^\/.][^\/]*\/\.\.\//, "", path)) continue
    return path
}

function note_heading(text) {
    sub(/^#+ +/, "", text)
    text = tolower(text)
    gsub(/[^a-z0-9 _-]/, "", text)
    gsub(/ /, "-", text)
    text = FILENAME "#" text
    headings[text (repeats[text] ? "-" repeats[text] : "")] = 1
    repeats[text]++
}

function note_link(target,    folder) {
    if (target ~ /^[a-z]+:/) return
    folder = FILENAME
    sub(/[^\/]*$/, "", folder)
    links[++count] = target ~ /^#/ ? FILENAME target : tidied(folder target)
    places[count] = FILENAME ":" FNR ": " target
}

FNR == 1 { fenced = 0 }
/^ *```/ { fenced = !fenced }
fenced { next }
/^#+ / { note_heading($0) }
{
    rest = $0
    gsub(/`[^`]*`/, "", rest)
    while (match(rest, /\]\([^)]*\)|src="[^"]*"/)) {
        target = substr(rest, RSTART, RLENGTH - 1)
        rest = substr(rest, RSTART + RLENGTH)
        sub(/^(\]\(|src=")/, "", target)
        note_link(target)
    }
}

END {
    for (n = 1; n <= count; n++) {
        if (links[n] ~ /#/ ? !(links[n] in headings) : system("test -e '" links[n] "'")) print places[n]
    }
}
