# shellcheck shell=bash
# Completes every program of oprofile-ng. Options come from the program itself.

_oprofile_options() {
  "$1" --help 2>&1 | sed -nE 's/^ {2}(-., | {4})(--[a-z0-9-]+=?).*/\2/p'
}

# By the name that its siblings have, as they may be installed with a prefix.
_oprofile_events() {
  "${1/%@(opcontrol|operf|ocount)/ophelp}" 2>/dev/null | sed -nE 's/^([A-Za-z][A-Za-z0-9_.-]*): .*/\1/p'
  printf '%s\n' cycles instructions l3-hits l3-misses TIMER {cpu,task}-clock {page,minor,major}-faults \
    context-switches cpu-migrations
}

# Xen's guests, and QEMU's by their -name.
_oprofile_domains() {
  echo all
  xl list 2>/dev/null | awk 'NR > 2 { print $1 }'
  pgrep -a '^(qemu|kvm)' 2>/dev/null | sed -nE 's/.* -name (guest=)?([^ ,]+).*/\2/p'
}

_oprofile_values() {
  case ${1##*/}:$2 in
    *opcontrol:--event | *opcontrol:-e | *:--events | *operf:-e | *ocount:-e) _oprofile_events "$1" ;;
    *:--domains | *:--passive-domains | *:--active-domains) _oprofile_domains ;;
    *:--source) printf '%s\n' auto perf poll xenoprof vpmu kvm-exit ;;
    *:--separate) printf '%s\n' none lib kernel thread cpu all ;;
    *:--*) "$1" --help 2>&1 | sed -nE "s/^.{6}$2=([a-z0-9.]+([|,][a-z0-9.-]+)+).*/\\1/p" | tr '|,' '\n' ;;
  esac
}

_oprofile() {
  # Bash splits words at "=", so they are taken from the line.
  local line=${COMP_LINE:0:COMP_POINT} word option listed candidate
  word=${line##*[[:space:]]}
  line=${line%"$word"}
  line=${line%"${line##*[![:space:]]}"}
  option=${line##*[[:space:]]}
  [[ $word != --*=* ]] || option=${word%%=*} word=${word#*=}
  listed=${word%"${word##*,}"}
  COMPREPLY=()
  # Names are compared and never expanded: a guest may be called anything.
  while read -r candidate; do
    [[ $listed$candidate != "$word"* ]] || COMPREPLY+=("$listed$(printf %q "$candidate")")
  done < <(if [[ $word == -* ]]; then _oprofile_options "$1"; else _oprofile_values "$1" "$option"; fi |
    awk '!seen[$0]++')
  [[ ${COMPREPLY[0]:-} != *= ]] || compopt -o nospace 2>/dev/null
  return 0
}

# Each program's file is a copy of this one, with the program's name.
complete -o default -F _oprofile "${BASH_SOURCE[0]##*/}"
