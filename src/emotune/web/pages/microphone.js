const MILLISECONDS_TO_ANSWER = 20000;

/**
 * Stream the microphone to the server. Returns a function that ends the stream, or throws with the microphone off.
 * `onAudio` gets the seconds sent and the latest peak, `onSegment` each row, and `onEnd` the sound and any problem.
 */
export async function listen({ onAudio, onSegment, onEnd }) {
  if (!navigator.mediaDevices) throw new Error("Browsers offer the microphone only on localhost or over HTTPS.");
  // Gain control and noise suppression would change what the model listens for.
  const audio = { autoGainControl: false, noiseSuppression: false, echoCancellation: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone cannot be used (${error.message}). Connect one, and allow this page to use it.`);
  });
  const blocks = [];
  let context, socket, capture, problem;
  let sent = 0;

  function release() {
    if (capture) capture.port.onmessage = null;
    for (const track of stream.getTracks()) track.stop();
    context?.close().catch(() => {});
  }

  function stop() {
    release();
    if (socket.readyState === WebSocket.OPEN) socket.send("end");
    setTimeout(() => socket.close(), MILLISECONDS_TO_ANSWER);
  }

  function onMessage({ data }) {
    const row = JSON.parse(data);
    if (row.detail) problem = row.detail;
    else onSegment(row);
  }

  try {
    context = new AudioContext();
    socket = new WebSocket(new URL(`live?encoding=float32&rate=${context.sampleRate}`, location).href.replace(/^http/, "ws"));
    socket.onmessage = onMessage;
    const opened = new Promise((resolve, reject) => {
      [socket.onopen, socket.onclose] = [resolve, reject];
      setTimeout(reject, MILLISECONDS_TO_ANSWER);
    });
    await Promise.all([opened, context.audioWorklet.addModule("static/capture.js")]);
    if (socket.readyState !== WebSocket.OPEN) throw new Error();
    capture = new AudioWorkletNode(context, "capture", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    context.createMediaStreamSource(stream).connect(capture);
  } catch {
    release();
    socket?.close();
    throw new Error(problem ?? "The server does not answer. Check that it is running, and retry.");
  }
  capture.port.onmessage = ({ data }) => {
    socket.send(data);
    blocks.push(Int16Array.from(data, (sample) => 32767 * Math.max(-1, Math.min(1, sample))));
    sent += data.length;
    onAudio(sent / context.sampleRate, Math.max(...data.map(Math.abs)));
  };
  socket.onclose = ({ code }) => {
    release();
    onEnd(sent ? asWav(blocks, sent, context.sampleRate) : null, problem ?? (code === 1000 ? null : "The connection to the server was lost."));
  };
  stream.getAudioTracks()[0].onended = () => {
    problem = "The microphone was unplugged or switched off. The result so far is below.";
    stop();
  };
  return stop;
}

function asWav(blocks, samples, rate) {
  const [long, short] = [(...values) => Uint32Array.from(values), (...values) => Uint16Array.from(values)];
  const format = ["fmt ", long(16), short(1, 1), long(rate, 2 * rate), short(2, 16)];
  return new Blob(["RIFF", long(36 + 2 * samples), "WAVE", ...format, "data", long(2 * samples), ...blocks], { type: "audio/wav" });
}
