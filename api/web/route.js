// What the side panel shows is in the address, as #KIND/SUBJECT, so that it can be shared.

export const linkTo = (kind, subject) =>
  subject === undefined ? `#${kind}` : `#${kind}/${encodeURIComponent(subject)}`;

export function currentRoute() {
  const [kind, subject = ""] = location.hash.slice(1).split("/");
  try {
    return { kind, subject: decodeURIComponent(subject) };
  } catch {
    return { kind: "", subject: "" };
  }
}
