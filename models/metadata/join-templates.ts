// Joins a model's default and tool-use chat templates into one.

/** Some models have a second chat template for requests with tools. This makes one template that picks between them. */
export function joinTemplates(plain: string | undefined, toolUse: string | undefined): string | undefined {
  if (plain === undefined || toolUse === undefined) return plain ?? toolUse;
  // Jinja drops a template's last newline, and the first one after a tag.
  const body = (template: string): string => `\n${template.replace(/\n$/, "")}`;
  return `{% if tools %}${body(toolUse)}{% else %}${body(plain)}{% endif %}`;
}
