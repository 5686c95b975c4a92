// The syntax tree that @huggingface/jinja builds. The package does not export these types.

export type Expression =
  | Identifier
  | { type: "StringLiteral"; value: string }
  | { type: "IntegerLiteral" | "FloatLiteral"; value: number }
  | { type: "ArrayLiteral" | "TupleLiteral"; value: Expression[] }
  | { type: "ObjectLiteral"; value: Map<Expression, Expression> }
  | { type: "MemberExpression"; object: Expression; property: Expression | Slice; computed: boolean }
  | Call
  | { type: "BinaryExpression"; operator: { value: string }; left: Expression; right: Expression }
  | { type: "UnaryExpression"; operator: { value: string }; argument: Expression }
  | { type: "FilterExpression"; operand: Expression; filter: Identifier | Call }
  | { type: "TestExpression"; operand: Expression; negate: boolean; test: Identifier }
  | { type: "SelectExpression"; lhs: Expression; test: Expression }
  | { type: "Ternary"; condition: Expression; trueExpr: Expression; falseExpr: Expression };

export type Statement =
  | Expression
  | { type: "Comment" }
  | { type: "Break" }
  | { type: "Continue" }
  | { type: "If"; test: Expression; body: Statement[]; alternate: Statement[] }
  | For
  | { type: "Set"; assignee: Expression; value: Expression | null; body: Statement[] }
  | { type: "Macro"; name: Identifier; args: Parameter[]; body: Statement[] }
  | { type: "CallStatement"; call: Call; callerArgs: Parameter[] | null; body: Statement[] }
  | { type: "FilterStatement"; filter: Identifier | Call; body: Statement[] };

export type Identifier = { type: "Identifier"; value: string };
export type Call = { type: "CallExpression"; callee: Expression; args: Argument[] };
export type For = {
  type: "For";
  loopvar: Expression;
  iterable: Expression;
  body: Statement[];
  defaultBlock: Statement[];
};
export type Parameter = Identifier | Keyword;
export type Argument =
  Expression | Keyword | { type: "SpreadExpression" | "KeywordSpreadExpression"; argument: Expression };

type Keyword = { type: "KeywordArgumentExpression"; key: Identifier; value: Expression };
type Slice = { type: "SliceExpression"; start?: Expression; stop?: Expression; step?: Expression };
