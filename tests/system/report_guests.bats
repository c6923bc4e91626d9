#!/usr/bin/env bats
# domain: and --domain-roots, on a guest's own session with known counts.

load common
load report

# The guest web has 60 samples in leaf and 15 in main of its /bin/app, and 25 in its kernel. Its
# file system is the folder root.
setup() {
  set_up_session
  mkdir -p root/bin "root$SOURCES"
  cp "$APP" root/bin
  sed 's/value \*= 3;/& \/\/ in the guest/' "$SOURCES/app.c" >"root$SOURCES/app.c"
  add_app
  guest_session 3 "$(build_id "$APP")"
}

# guest_session ID BUILD-ID [PATH]
guest_session() {
  local manifest="domains: [{id: $1, name: \"web\", uuid: \"u\"}]" file=${3:-/bin/app} own
  own=$SESSION/meta/guests/domain$1
  add "domain$1-apps" "domain$1-apps" '0 75' kernel=1
  add "domain$1-kernel" "domain$1-kernel" '0 25' kernel=1
  side_file manifest "{$manifest}"
  SESSION=$own add "$file" "$file" "$(offset "$APP" leaf "$BODY") 60 $(offset "$APP" main) 15"
  SESSION=$own add_arcs "$file" "$file" "$file" "$(offset "$APP" main),$(offset "$APP" leaf) 60"
  SESSION=$own add "domain$1-kernel" "domain$1-kernel" '0 25' kernel=1
  SESSION=$own side_file manifest "{$manifest, images: [{name: \"$file\", path: \"$file\", build_id: \"$2\"},
                                                        {name: \"domain$1-kernel\", snapshot: \"kernel\"}]}"
  cp "$KERNEL" "$own/meta/symbols/kernel"
  chmod 700 "$SESSION/meta/guests"
}

SYMBOLS='60 60.0000 app leaf
25 25.0000 domain3-kernel mix
15 15.0000 app main'
WEB=(domain:web --domain-roots=web=root)

@test "domain: selects a guest's own samples by name or id, and without it they are one row" {
  equals "$(rows -l "${WEB[@]}")" "$SYMBOLS"
  equals "$(warnings)" ""
  equals "$(rows -l domain:3 --domain-roots=3=root)" "$SYMBOLS"
  contains "$(rows)" "75 37.5000 domain3-apps"
  equals "$(rows domain:host | head -n 1)" "100 100.000 app"
  equals "$(rows -l domain:web,host --domain-roots=web=root | grep leaf | sort)" \
    $'60 30.0000 host app app leaf\n60 30.0000 web app app leaf'
}

@test "every tool and output takes domain:" {
  contains "$(rows -c "${WEB[@]}")" $'60 100.000 app main\n60 60.0000 app leaf'
  contains "$(rows -dg "${WEB[@]}")" "60 100.000 app.c:8"
  contains "$(opreport -X "${WEB[@]}")" '<binary  name="/bin/app">'
  contains "$(opreport -l --format=csv "${WEB[@]}")" 3,web,/bin/app,/bin/app,TIMER,60,
  contains "$(opannotate -s "${WEB[@]}")" "60 60.0000 :  value *= 3; // in the guest"
  run -0 opannotate -as "${WEB[@]}"
  contains "$output" "<leaf>: /* leaf total:     60 60.0000 */"
  contains "$output" ":  value *= 3; // in the guest"
  opgprof "${WEB[@]}" /bin/app
  contains "$(gprof -bp "$APP" | tr -s ' ')" " 80.00 "
}

@test "a guest is compared with itself under another id" {
  mv "$SESSION" "$SESSION/../before"
  guest_session 9 ""
  prints rows -l "${WEB[@]}" '{' session:before '}' '{' '}' <<'END'
60 60.0000 0 app leaf
25 25.0000 0 domain9-kernel mix
15 15.0000 0 app main
END
}

@test "a guest's program is never taken from the host, nor another build for it" {
  cp "$LIB" root/bin/app
  contains "$(rows -l "${WEB[@]}")" "75 75.0000 app /bin/app"
  contains "$(warnings)" "is not the file that ran"
  rm -r oprofile_data
  guest_session 3 "" "$APP"
  contains "$(rows -l domain:web)" "75 75.0000 app $APP"
  contains "$(warnings)" "give --domain-roots=web=DIR"
}

@test "links are followed within a guest's root, and never out of it" {
  mkdir root/opt
  mv root/bin/app root/opt
  local target
  for target in /opt/app ../../../../opt/app; do
    ln -sf "$target" root/bin/app
    equals "$(rows -l "${WEB[@]}")" "$SYMBOLS"
  done
  ln -sf "$SOURCES/app.c" "root$SOURCES/app.c"
  lacks "$(opannotate -s "${WEB[@]}" 2>&1; opannotate -as "${WEB[@]}" 2>&1)" "value *= 3"

  mkfifo root/fifo
  cp "$APP" outside
  for target in "$APP" ../../outside /../outside app /fifo; do
    ln -sf "$target" root/bin/app
    lacks "$(rows -l "${WEB[@]}")" leaf
    contains "$(warnings)" "/bin/app could not be found under the root of web"
    lacks "$(oparchive --list-files "${WEB[@]}" 2>stderr)" "$PWD/root"
  done
}

@test "a guest's debug file is found in its root" {
  local id
  id=$(build_id "$APP")
  mkdir -p "root/usr/lib/debug/.build-id/${id:0:2}"
  objcopy --only-keep-debug "$APP" "root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug"
  strip root/bin/app
  contains "$(rows -lg "${WEB[@]}")" "app.c:7 app leaf"
  oparchive -o archive "${WEB[@]}"
  contains "$(rows -lg archive:archive domain:web)" "app.c:7 app leaf"
}

@test "an archive takes a guest's files along, and keeps them private" {
  oparchive -o all --domain-roots=web=root
  oparchive -o one "${WEB[@]}"
  rm -r root oprofile_data
  equals "$(rows -l archive:all domain:web)" "$SYMBOLS"
  equals "$(rows -l archive:one domain:web)" "$SYMBOLS"
  equals "$(warnings)" ""
  equals "$(rows archive:one)" $'75 75.0000 domain3-apps\n25 25.0000 domain3-kernel'
  equals "$(find "all$SESSION/meta/guests" -maxdepth 0 ! -perm /007)" "all$SESSION/meta/guests"
  [[ ! -e all/bin/app && ! -e one$APP ]]
}

@test "a user who may not see into a guest gets its totals, and is told why" {
  local user=()
  chmod 0 "$SESSION/meta/guests"
  ((EUID != 0)) || user=(setpriv '--bounding-set=-dac_override,-dac_read_search')
  run -0 "${user[@]}" opreport domain:web
  chmod 700 "$SESSION/meta/guests"
  contains "$output" "75 75.0000 domain3-apps"
  contains "$output" "for root and the group oprofile"
}
