/**
 * Stream the microphone to the server. Returns a function that ends the stream.
 * `onAudio` gets the seconds sent and the latest peak, `onSegment` each row, and `onEnd` a problem or nothing.
 */
export async function listen({ onAudio, onSegment, onEnd }) {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the microphone only on localhost or over HTTPS.");
  // Gain control and noise suppression would change what the model listens for.
  const audio = { autoGainControl: false, noiseSuppression: false, echoCancellation: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone cannot be used (${error.message}). Connect one, and allow this page to use it.`);
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule("static/capture.js");
  const capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
  const address = new URL(`live?encoding=float32&rate=${context.sampleRate}`, location);
  const socket = new WebSocket(address.href.replace(/^http/, "ws"));
  let sent = 0;
  let problem;

  function release() {
    capture.port.onmessage = null;
    for (const track of stream.getTracks()) track.stop();
    if (context.state !== "closed") context.close().catch(() => {});
  }

  socket.onopen = () => context.createMediaStreamSource(stream).connect(capture);
  capture.port.onmessage = ({ data }) => {
    socket.send(data);
    sent += data.length;
    onAudio(sent / context.sampleRate, Math.max(...data.map(Math.abs)));
  };
  socket.onmessage = ({ data }) => {
    const row = JSON.parse(data);
    if (row.detail) problem = row.detail;
    else onSegment(row);
  };
  socket.onclose = ({ code }) => {
    release();
    onEnd(problem ?? (code === 1000 ? null : "The connection to the server was lost."));
  };
  return () => {
    release();
    if (socket.readyState === WebSocket.OPEN) socket.send("end");
    else socket.close();
  };
}
