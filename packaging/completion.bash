# Completion for cumemtrace in bash. Commands, options and choices are read from its --help.

_cumemtrace() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    local program=${COMP_WORDS[0]/#\~/$HOME} command=${COMP_WORDS[1]} choices= help i

    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $command == help ]]; then
        choices=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]\+\) .*/\1/p')
        mapfile -t COMPREPLY < <(compgen -W "$choices help --help --version" -- "$word")
        return
    fi
    for ((i = 2; i < COMP_CWORD; i++)); do
        [[ ${COMP_WORDS[i]} == -- ]] || continue
        if [[ $command == run ]] && declare -F _command_offset > /dev/null; then
            _command_offset $((i + 1))
        elif [[ $command == run && $previous == -- ]]; then
            mapfile -t COMPREPLY < <(compgen -c -- "$word")
        fi
        return
    done

    # Bash splits --format=csv into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $word == = ]] && word=
    help=$("$program" "$command" --help 2> /dev/null | grep '^  -') || return
    if [[ $word == -* ]]; then
        choices=$(sed 's/^  \(-., \)\?\(--[a-z-]*\).*/\2/' <<< "$help")
    elif [[ $previous =~ ^--?[a-z-]+$ ]]; then
        choices=$(grep -E -- "^  (-., )?${previous}[ ,]" <<< "$help" |
            grep -Eo '[A-Za-z]+(\|[a-z]+)+' | tr '|' '\n' | grep '^[a-z]')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _cumemtrace cumemtrace
