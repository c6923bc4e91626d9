# Keeps the includes pointing one way. Each folder lists what it may include beside itself.
BEGIN {
  may["libop/base"] = ""
  may["libop/format"] = "libop/base"
  may["libop/elf"] = "libop/base"
  may["libop/table"] = "libop/base"
  may["libop/events"] = "libop/base libop/format"
  may["libop/session"] = "libop/base libop/format"
  may["libop/platform"] = "libop/base libop/format libop/elf libop/events libop/session"
  may["opcontrol"] = "libop"
  may["oprofiled/guest"] = "libop"
  may["oprofiled/source"] = "libop kernel-module oprofiled/guest"
  may["oprofiled/store"] = "libop"
  may["oprofiled/attribute"] = "libop oprofiled/guest oprofiled/source oprofiled/store"
  may["oprofiled"] = "libop"
  may["opreport/select"] = "libop"
  may["opreport/symbols"] = "libop opreport/select"
  may["opreport/profile"] = "libop opreport/select opreport/symbols"
  may["opreport/render"] = "libop opreport/select opreport/symbols opreport/profile"
  may["opreport"] = "libop"
  may["tests"] = "libop opcontrol oprofiled opreport"

  # Libraries with no stable interface stay behind one folder.
  confined["bfd.h"] = "opreport/symbols"
  confined["elfutils/libdw.h"] = "opreport/symbols"
  confined["xenctrl.h"] = "oprofiled/source/xen"
}

function within(path, folder) { return index(path, folder "/") == 1 }

function refuse(reason) {
  print FILENAME ":" FNR ": " reason
  failed = 1
}

FNR == 1 {
  home = ""
  for (folder in may) if (within(FILENAME, folder) && length(folder) > length(home)) home = folder
  if (home == "" && !within(FILENAME, "kernel-module")) refuse("its folder has no rule")
}

/^#include </ {
  split($0, part, /[<>]/)
  if (part[2] in confined && !within(FILENAME, confined[part[2]]))
    refuse(part[2] " belongs in " confined[part[2]])
}

/^#include "/ && home != "" {
  split($0, part, /"/)
  allowed = part[2] == "config.h"
  count = split(home " " may[home], folders, " ")
  for (i = 1; i <= count; i++) if (within(part[2], folders[i])) allowed = 1
  if (!allowed || part[2] ~ /\.\./) refuse(home " may not include " part[2])
}

END { exit failed }
