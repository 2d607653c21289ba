// Passes OpenCode's events to cl-hook. `commitlore init` writes this file, and may replace it.
import { spawnSync } from "node:child_process";

const PROGRAM = "cl-hook";
const TIMEOUT_MS = 10_000;

export const Lorepipe = async ({ directory }) => {
  const parents = new Map(); // Of the sessions that were created since OpenCode started.
  const started = new Set();
  const lastWords = new Map();

  // Where cl-hook is missing or fails, the agent goes on.
  function ask(event, session, fields = {}) {
    let root = session;
    while (parents.get(root)) root = parents.get(root);
    const input = JSON.stringify({
      hook_event_name: event,
      session_id: root,
      agent_id: root === session ? undefined : session,
      cwd: directory,
      ...fields,
    });
    try {
      const options = { input, cwd: directory, encoding: "utf8", timeout: TIMEOUT_MS };
      return JSON.parse(spawnSync(PROGRAM, ["opencode"], options).stdout).hookSpecificOutput ?? {};
    } catch {
      return {};
    }
  }

  function askAboutTool(event, { tool, sessionID, callID }, args) {
    return ask(event, sessionID, { tool_name: tool, tool_input: args, tool_use_id: callID });
  }

  return {
    async event({ event: { type, properties } }) {
      if (type === "session.created") {
        parents.set(properties.info.id, properties.info.parentID);
      } else if (type === "message.part.updated" && properties.part.type === "text") {
        // Only the agent's parts are timed.
        if (properties.part.time?.end) lastWords.set(properties.part.sessionID, properties.part.text);
      } else if (type === "session.idle") {
        const session = properties.sessionID;
        ask(type, session, { last_assistant_message: lastWords.get(session) });
        lastWords.delete(session);
      } else if (type === "session.compacted") {
        ask(type, properties.sessionID);
      }
    },

    // A session's creation takes no context, so its start is reported with its first prompt.
    async "chat.message"({ sessionID }, { message, parts }) {
      const replies = [];
      if (!started.has(sessionID) && !parents.get(sessionID)) {
        started.add(sessionID);
        const source = parents.has(sessionID) ? "startup" : "resume";
        replies.push(ask("session.created", sessionID, { source }));
      }
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
      const prompt = typed.map((part) => part.text).join("\n");
      replies.push(ask("chat.message", sessionID, { prompt }));
      const text = replies.flatMap((reply) => reply.additionalContext ?? []).join("\n");
      if (text && parts.length) {
        const id = `${parts.at(-1).id}z`; // Parts are sorted by id.
        parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
      }
    },

    async "tool.execute.before"(call, { args }) {
      const reply = askAboutTool("tool.execute.before", call, args);
      if (reply.permissionDecision === "deny") throw new Error(reply.permissionDecisionReason);
    },

    async "tool.execute.after"(call, result) {
      const text = askAboutTool("tool.execute.after", call, call.args).additionalContext;
      if (text) result.output += `\n\n${text}`;
    },
  };
};
