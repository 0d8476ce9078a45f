"""Shell completion. The answer is in Cobra's form, which kubectl expects of a plugin: a word a line, then `:FLAGS`."""

import asyncio
from contextlib import suppress

from orchestrator.cli.arguments import normalise, split_verb, takes_value
from orchestrator.cli.declarations import Command
from orchestrator.cli.exits import Stop
from orchestrator.cli.parser import parse

_FILES = 0
_NO_SPACE = 2
_NO_FILES = 4
_PATIENCE = 3.0

SCRIPTS = {
    "bash": r"""_unwind() {
  local words lines word current
  read -ra words <<< "${COMP_LINE:0:COMP_POINT}"
  [[ ${COMP_LINE:COMP_POINT-1:1} == ' ' ]] && words+=('')
  current=${words[${#words[@]}-1]}
  IFS=$'\n' read -rd '' -a lines < <(unwind __complete "${words[@]:1}" 2>/dev/null)
  COMPREPLY=()
  for word in "${lines[@]}"; do
    case $word in
      :0) compopt -o default 2>/dev/null ;;
      :6) compopt -o nospace 2>/dev/null ;;
      :*) ;;
      # Bash replaces only what follows the last = or :.
      *) printf -v word %q "${word#"${current%"${current##*[=:]}"}"}"; COMPREPLY+=("${word//\\,/,}") ;;
    esac
  done
  return 0
}
complete -F _unwind unwind
""",
    "zsh": r"""#compdef unwind
_unwind() {
  local -a lines=("${(@f)$(unwind __complete "${(@)words[2,CURRENT]}" 2>/dev/null)}")
  case $lines[-1] in
    :0) _files ;;
    :6) compadd -S '' -- "${(@)lines[1,-2]}" ;;
    *) compadd -- "${(@)lines[1,-2]}" ;;
  esac
}
compdef _unwind unwind
""",
    "fish": r"""function __unwind
  set -l current (commandline -ct)
  set -l lines (unwind __complete (commandline -opc)[2..] "$current" 2>/dev/null)
  if test "$lines[-1]" = :0
    __fish_complete_path "$current"
  else
    string match -v ':*' -- $lines
  end
end
complete -c unwind -f -a '(__unwind)'
""",
}


def complete(root: Command, words: list[str]) -> str:
    """Complete the last of `words`."""
    *before, current = words or [""]
    prefix = ""
    if current.startswith("-") and "=" in current:
        flag, _, current = current.partition("=")
        before = [*before, flag]
        prefix = f"{flag}="
    flag = before.pop() if prefix or (before and takes_value(root, before[-1])) else ""
    found: list[str] | None = []
    with suppress(Stop):
        found = _candidates(root, before, flag, current)
    if found is None:
        return f":{_FILES}\n"
    found = sorted({prefix + word for word in found if word.startswith(current)})
    more_follows = found and all(word.endswith("/") for word in found)
    return "".join(f"{word}\n" for word in (*found, f":{_NO_FILES | (_NO_SPACE if more_follows else 0)}"))


def _candidates(root: Command, before: list[str], flag: str, current: str) -> list[str] | None:
    """Return None where a path is expected."""
    command, _, _ = split_verb(root, before)
    if command.subcommands and not flag:
        return [each.name for each in command.subcommands]
    if command.subcommands:
        # The flag stands before the verb.
        before = [*before, "delete"]
        command, _, _ = split_verb(root, before)
    if not flag and current.startswith("-"):
        return [name for name in command.options if name.startswith("--")]
    positional = next((each for each in command.parameters if not each.flag.names), None)
    parameter = command.options.get(flag) if flag else positional
    if parameter is None:
        return []
    if parameter.flag.metavar in ("FILE", "DIR"):
        return None
    return parameter.choices or _from_the_cluster(command, normalise(root, before), flag, current)


def _from_the_cluster(command: Command, words: list[str], flag: str, current: str) -> list[str]:
    given = {each.key: each.default for each in command.parameters}
    given |= parse(command, command.name, words, partial=True)

    from orchestrator.cli.input.suggestions import suggest
    from orchestrator.core.model.references import InputError
    from orchestrator.kube.errors import KubeError

    with suppress(KubeError, InputError, TimeoutError):
        return asyncio.run(asyncio.wait_for(suggest(given, flag, current), _PATIENCE))
    return []
