"""Shell completion. The answer is in Cobra's form, which kubectl expects of a plugin: a word a line, then `:FLAGS`."""

import asyncio
from contextlib import suppress
from typing import Any

from typer.core import TyperGroup

from orchestrator.cli.arguments import normalise, options_of, split_verb, takes_value
from orchestrator.cli.exits import Stop

_FILES, _NO_SPACE, _NO_FILES = 0, 2, 4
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


def complete(root: TyperGroup, words: list[str]) -> str:
    """Complete the last of `words`."""
    *before, current = words or [""]
    prefix = ""
    if current.startswith("-") and "=" in current:
        flag, _, current = current.partition("=")
        before, prefix = [*before, flag], f"{flag}="
    flag = before.pop() if prefix or (before and takes_value(root, before[-1])) else ""
    found: list[str] | None = []
    with suppress(Stop):
        found = _candidates(root, before, flag, current)
    if found is None:
        return f":{_FILES}\n"
    found = sorted({prefix + word for word in found if word.startswith(current)})
    more_follows = found and all(word.endswith("/") for word in found)
    return "".join(f"{word}\n" for word in (*found, f":{_NO_FILES | (_NO_SPACE if more_follows else 0)}"))


def _candidates(root: TyperGroup, before: list[str], flag: str, current: str) -> list[str] | None:
    """Return None where a path is expected."""
    command, verbs, _ = split_verb(root, before)
    if isinstance(command, TyperGroup):
        if not flag:
            return [name for name, each in command.commands.items() if not each.hidden]
        # The flag stands before the verb.
        command, verbs, _ = split_verb(root, before := [*before, "delete"])
    options = options_of(command)
    if not flag and current.startswith("-"):
        return [name for name, option in options.items() if name.startswith("--") and not option.hidden]
    expected = str(options[flag].metavar or "") if flag in options else ""
    if "FILE" in expected or "DIR" in expected:
        return None
    if "|" in expected:
        return expected.split("|")
    if verbs == ["completion"]:
        return list(SCRIPTS)
    arguments = normalise(root, before)[len(verbs) :]
    given: dict[str, Any] = command.make_context("", arguments, resilient_parsing=True).params

    from orchestrator.cli.input.suggestions import suggest
    from orchestrator.core.model.references import InputError
    from orchestrator.kube.errors import KubeError

    with suppress(KubeError, InputError, TimeoutError):
        return asyncio.run(asyncio.wait_for(suggest(given, flag, current), _PATIENCE))
    return []
