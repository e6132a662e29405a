import { onScopeDispose, watch } from "vue";
import { openSocket, token } from "../api/client";
import { language } from "../state/words";

/** Reads a socket's frames, and reconnects for as long as the calling component lives and `wanted` holds. */
export function useFrames<Frame>(path: string, take: (frame: Frame) => void, wanted: () => boolean) {
  let socket: WebSocket | undefined;
  let retry: number | undefined;

  function disconnect() {
    clearTimeout(retry);
    if (socket) socket.onclose = socket.onmessage = null;
    socket?.close();
  }

  function connect() {
    disconnect();
    socket = openSocket(path);
    socket.onclose = () => (retry = wanted() ? setTimeout(connect, 1000) : undefined);
    socket.onmessage = (message) => take(JSON.parse(message.data));
  }
  watch([token, language], connect, { immediate: true });
  onScopeDispose(disconnect);
}
