# shellcheck shell=bash
# Sourced by action.yml. Sets the step's output "binary" to the release binary of the action's ref,
# or, where there is none, to one built from the action's own source.
set -euo pipefail

# Nothing that this step starts may see the job's deploy secrets.
for secret in $(compgen -e HELMBOT_SECRET_ || true); do unset "$secret"; done

token=${DOWNLOAD_TOKEN:-}
unset DOWNLOAD_TOKEN

fail() {
  echo "::error title=helmbot::$1"
  exit 1
}

home="$GITHUB_SERVER_URL/${ACTION_REPOSITORY:-}"
dir=$(mktemp -d "${RUNNER_TEMP//\\//}/helmbot.XXXXXX")
os=$(tr '[:upper:]' '[:lower:]' <<<"$RUNNER_OS")
program=helmbot format=tar.gz
case $os in
  macos) os=darwin ;;
  windows) program=helmbot.exe format=zip ;;
esac
case $RUNNER_ARCH in
  X64) arch=amd64 ;;
  X86) arch=386 ;;
  *) arch=$(tr '[:upper:]' '[:lower:]' <<<"$RUNNER_ARCH") ;;
esac

# Lists the action's tags, as a visitor or else with the token. No command line ever has the token.
list_tags() {
  local list=(git -C "$dir" -c credential.helper= ls-remote --tags --sort=version:refname "$home")
  export GIT_TERMINAL_PROMPT=0
  "${list[@]}" 2>/dev/null | grep . || {
    [[ -n $token ]] &&
      GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="http.$home.extraHeader" \
        GIT_CONFIG_VALUE_0="Authorization: Basic $(printf 'x-access-token:%s' "$token" | base64 | tr -d '\r\n')" \
        "${list[@]}" 2>/dev/null
  } || true
}

# Prints the release tag that the ref stands for: itself, or the one on the same commit as a moving
# tag such as v1, or as a pinned commit.
release_tag() {
  local release='^v[0-9]+[.][0-9]+[.][0-9]+'
  if [[ -z ${ACTION_REPOSITORY:-} || -z ${ACTION_REF:-} ]]; then
    return
  elif [[ $ACTION_REF =~ $release ]]; then
    echo "$ACTION_REF"
    return
  fi
  list_tags |
    awk -v ref="$ACTION_REF" -v release="$release" '
      { sub("^refs/tags/", "", $2); sub("\\^[{][}]$", "", $2); commit[$2] = $1; tags[NR] = $2 }
      END {
        wanted = (ref in commit) ? commit[ref] : ref
        for (i = NR; i > 0; i--) if (tags[i] ~ release && commit[tags[i]] == wanted) { print tags[i]; exit }
      }'
}

# fetch FILE URL [CURL OPTION]... fails on a web page too: a private server answers a visitor with its login page.
fetch() {
  local type
  type=$(curl --fail --silent --location --retry 3 --connect-timeout 20 --write-out '%{content_type}' --output "$dir/$1" "${@:2}") &&
    [[ $type != text/html* ]] && ! head -c 64 "$dir/$1" | grep -aqiE '^[[:space:]]*<(!doctype|html)'
}

# from_api FILE PATH TYPE. curl does not send the token on to another host that it is redirected to.
from_api() {
  fetch "$1" "${GITHUB_API_URL:-}/repos/$ACTION_REPOSITORY/releases/$2" --header "Accept: $3" --header @- <<<"Authorization: Bearer $token"
}

# A private repository's files can be had only from the API, by their ids.
download() {
  fetch "$1" "$home/releases/download/$tag/$1" && return
  [[ -n $token ]] && from_api release.json "tags/$tag" application/vnd.github+json || return
  local id
  id=$(grep -oE '"(url|name)": *"[^"]*"' "$dir/release.json" | awk -F '"' -v name="$1" '
    $2 == "url" && sub(".*/releases/assets/", "", $4) { id = $4 }
    $2 == "name" && $4 == name && id { print id; exit }')
  [[ $id =~ ^[0-9]+$ ]] && from_api "$1" "assets/$id" application/octet-stream
}

sha256() {
  if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

tag=$(release_tag)
asset="helmbot_${tag#v}_${os}_${arch}.$format"
if [[ -n $tag ]] && download "$asset"; then
  download checksums.txt || fail "Release $tag has no checksums.txt, so $asset cannot be checked."
  wanted=$(awk -v asset="$asset" '$2 == asset { print $1 }' "$dir/checksums.txt")
  [[ $(sha256 <"$dir/$asset") == "$wanted" ]] || fail "$asset does not match its checksum in release $tag."
  if [[ $format == zip ]]; then
    (cd "$dir" && unzip -q "$asset" "$program")
  else
    (cd "$dir" && tar -xzf "$asset" "$program")
  fi
  echo "Using $asset."
else
  command -v go >/dev/null ||
    fail "There is no release binary for this ref and no Go to build one. Use a release tag that download-token can read, or run actions/setup-go first."
  echo "There is no release binary for this ref that the token can read; building from source. See the input download-token."
  version=${tag#v}
  CGO_ENABLED=0 GOWORK=off GOTOOLCHAIN=auto go -C "$ACTION_PATH" build -buildvcs=false \
    -ldflags "-X main.version=${version:-${ACTION_REF:-dev}}" -o "$dir/$program" ./cmd/bot
fi
echo "binary=$dir/$program" >>"$GITHUB_OUTPUT"
