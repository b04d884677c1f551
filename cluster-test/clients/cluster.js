// The cluster that clients_test.go has started. The scripts write through one node and read through another.
export const [first = "", second = ""] = process.argv.slice(2);
export const key = process.env.PUNT_KEY ?? "";

/**
 * Visits a code, and returns where it leads without going there.
 * @param {string} code
 */
export async function visit(code) {
  const reply = await fetch(`${second}/${code}`, { redirect: "manual" });
  return reply.headers.get("Location");
}
