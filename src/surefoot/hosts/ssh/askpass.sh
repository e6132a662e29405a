#!/bin/sh
# ssh runs this with each prompt, which Surefoot finds in ssh's log. The hint `none` means a notice.
printf '\000%s%s:%s\000' "$SUREFOOT_SSH_MARK" "${SSH_ASKPASS_PROMPT:-ask}" "$1" >"$SUREFOOT_SSH_FOLDER/log"
[ "${SSH_ASKPASS_PROMPT:-}" != none ] || exit 0
IFS= read -r answer <"$SUREFOOT_SSH_FOLDER/answers" && printf '%s\n' "$answer"
