// The tokenizer of a GGUF model, over libllama's vocabulary, with a cache of tokenised text.

import { SetupError } from "../../common/setup-error.ts";
import { GrammarError, Matcher, mostGrammarSeconds } from "../../ffi/matcher.ts";
import { Model } from "../../ffi/model.ts";
import type { Handle } from "../../ffi/symbols.ts";
import { Attribute, Tokenizer, type TokenTable, tokenBytes, tokenTable } from "../../ffi/tokenizer.ts";
import { POOLING_KEYS } from "../../models/metadata/pooling.ts";
import { boundedMemo } from "../bounded-memo.ts";
import { Refusal } from "../refusal.ts";
import { normalize } from "./normalize.ts";
import { markerPattern, splitAtMarkers } from "./split-at-markers.ts";
import { type ModelDefaults, undoGuesses } from "./undo-guesses.ts";
import { Unigram } from "./unigram.ts";
import { readUnigramTables, type UnigramTables } from "./unigram-tables.ts";
import { checkOpen, noUsers, shutOut, type Users } from "./users.ts";
import type { Span, Vocabulary } from "./vocabulary.ts";
import { WordPiece } from "./word-piece.ts";

/** What another thread of this process needs in order to use the same vocabulary. */
export interface SharedVocabulary {
  readonly model: Handle;
  readonly tokenizer: Handle;
  readonly table: TokenTable;
  readonly markers: ReadonlyMap<string, number>;
  /** Added tokens that are plain text, but that the encoder does not look for in text. */
  readonly words: ReadonlyMap<string, number>;
  readonly unigram?: UnigramTables;
  readonly users: Users;
}

const control = Attribute.control | Attribute.unknown;
const cachedCharacters = 8_000_000;

export class GgufVocabulary implements Vocabulary {
  readonly size: number;
  readonly bos: number | undefined;
  readonly eos: number | undefined;
  readonly pad: number | undefined;
  readonly addsBos: boolean;
  readonly addsSpace: boolean;
  readonly ends: readonly number[];
  readonly markers: ReadonlySet<number>;
  private readonly native: { readonly model: Model; readonly tokenizer: Tokenizer };
  private readonly pieces = new Map<number, Uint8Array>();
  /** Recent runs of text, so that the next turn tokenises only what is new. An entry's overhead is 64 characters. */
  private readonly runs = boundedMemo<Int32Array>(cachedCharacters, (text) => text.length + 64);
  private readonly normalForm: string | undefined;
  /** Hugging Face's Metaspace scheme, if the converter found one. */
  private readonly metaspace: string | undefined;
  private readonly wordPattern: RegExp | undefined;
  private pattern: RegExp | undefined;
  private readonly isWordPiece: boolean;
  private wordPiece: WordPiece | undefined;
  private readonly unigram: Unigram | undefined;

  constructor(readonly shared: SharedVocabulary) {
    const { table } = shared;
    this.native = { model: new Model(shared.model), tokenizer: new Tokenizer(shared.tokenizer) };
    this.size = table.attributes.length;
    this.bos = table.bos;
    this.eos = table.eos;
    const pad = Number(this.model.metadata("tokenizer.ggml.padding_token_id"));
    this.pad = pad >= 0 && pad < this.size ? pad : undefined;
    this.addsBos = table.addsBos;
    this.addsSpace = table.sentencePiece && this.model.metadata("tokenizer.ggml.add_space_prefix") !== "false";
    this.metaspace = this.model.metadata("plumbline.tokenizer.space_prefix");
    this.markers = new Set(shared.markers.values());
    this.ends = tokensWith(table, Attribute.ends);
    // llama.cpp's files name no normaliser, but this name stands for ModernBERT's whole tokenizer.
    const implied = this.model.metadata("tokenizer.ggml.pre") === "modern-bert" ? "NFC" : undefined;
    this.normalForm = this.model.metadata("plumbline.tokenizer.normalizer") ?? implied;
    this.wordPattern = markerPattern([...shared.words.keys()]);
    this.isWordPiece = isWordPiece(this.model);
    this.unigram = shared.unigram && new Unigram(shared.unigram);
  }

  get tokenizer(): Tokenizer {
    checkOpen(this.shared.users);
    return this.native.tokenizer;
  }

  private get model(): Model {
    checkOpen(this.shared.users);
    return this.native.model;
  }

  /** Frees it for every thread. */
  close(): void {
    if (shutOut(this.shared.users)) this.native.tokenizer.freeWith(this.native.model);
  }

  bytes(token: number): Uint8Array {
    let bytes = this.pieces.get(token);
    if (bytes === undefined) {
      bytes = tokenBytes(this.model, token);
      this.pieces.set(token, bytes);
    }
    return bytes;
  }

  marker(spelling: string): number | undefined {
    return this.shared.markers.get(spelling);
  }

  isMarker(token: number): boolean {
    return this.markers.has(token);
  }

  isControl(token: number): boolean {
    return this.has(token, control);
  }

  encode(spans: readonly Span[]): number[] {
    this.pattern ??= markerPattern([...this.shared.markers.keys()]);
    const parts = splitAtMarkers(spans, this.pattern);
    const pieces: Piece[] = [];
    for (let index = 0; index < parts.length; index += 2) {
      const next = this.marker(parts[index + 1] ?? "");
      let text = parts[index] ?? "";
      if (this.has(this.marker(parts[index - 1] ?? ""), Attribute.stripsRight)) text = text.trimStart();
      if (this.has(next, Attribute.stripsLeft)) text = text.trimEnd();
      if (text !== "") pieces.push(this.encodeRun(this.spaced(text, index === 0)));
      if (next !== undefined) pieces.push(next);
    }
    return joined(pieces, (length) => new Array<number>(length));
  }

  /**
   * Why llguidance cannot compile a Lark grammar or take its first mask, or its second where the first leaves no
   * choice. Blocks while it tries.
   */
  checkGrammar(lark: string): string | undefined {
    let matcher: Matcher | undefined;
    try {
      matcher = Matcher.compile(this.tokenizer, lark, true);
      waitInTime(matcher);
      const forced = this.onlyChoice(matcher.maskBits(this.size));
      if (forced === undefined || matcher.accepting) return undefined;
      matcher.consume(forced);
      matcher.startMask();
      waitInTime(matcher);
      return undefined;
    } catch (error) {
      if (error instanceof GrammarError) return error.message;
      throw error;
    } finally {
      matcher?.free();
    }
  }

  /** SentencePiece has two tokens for many a byte, and either will do. */
  private onlyChoice(mask: Uint32Array): number | undefined {
    let choice: number | undefined;
    for (let word = 0; word < mask.length; word++) {
      for (let bits = mask[word] ?? 0; bits !== 0; bits &= bits - 1) {
        const token = 32 * word + 31 - Math.clz32(bits & -bits);
        choice ??= token;
        if (Buffer.compare(this.bytes(token), this.bytes(choice)) !== 0) return undefined;
      }
    }
    return choice;
  }

  private encodeRun(text: string): Int32Array {
    return this.runs(text, () => {
      const normal = this.normalForm ? normalize(text, this.normalForm) : text;
      if (!this.wordPattern?.test(normal)) return this.encodePlain(normal);
      const parts = normal.split(this.wordPattern).filter(Boolean);
      const pieces = parts.map((part) => this.shared.words.get(part) ?? this.encodePlain(part));
      return joined(pieces, (length) => new Int32Array(length));
    });
  }

  private encodePlain(text: string): Int32Array {
    if (this.unigram) return this.unigram.encode(text);
    if (!this.isWordPiece) return this.tokenizer.encode(text);
    this.wordPiece ??= readWordPiece(this.model, this.shared.table);
    return this.wordPiece.encode(text);
  }

  private has(token: number | undefined, attribute: number): boolean {
    return token !== undefined && ((this.shared.table.attributes[token] ?? 0) & attribute) !== 0;
  }

  /** SentencePiece puts a space before every run. Metaspace spares one that has a space, and may do only the first. */
  private spaced(text: string, first: boolean): string {
    const spared = this.metaspace !== undefined && (/^[ ▁]/.test(text) || (this.metaspace === "first" && !first));
    return this.addsSpace && !spared ? ` ${text}` : text;
  }
}

/** Being late is no complaint, for which a loose schema would be weakened, and that grammar kept. */
function waitInTime(matcher: Matcher): void {
  if (matcher.wait(1000 * mostGrammarSeconds)) return;
  throw new Refusal(`The grammar took over ${mostGrammarSeconds} s to compile. Make it smaller or less ambiguous.`);
}

/** One token, or a run of them. */
type Piece = number | Int32Array;

/** For millions of tokens, a list that grows, or an iterator, would take several times the memory of the result. */
function joined<List extends number[] | Int32Array>(pieces: readonly Piece[], make: (length: number) => List): List {
  const list = make(pieces.reduce<number>((sum, piece) => sum + (typeof piece === "number" ? 1 : piece.length), 0));
  let at = 0;
  for (const piece of pieces) {
    if (typeof piece === "number") list[at++] = piece;
    else for (let index = 0; index < piece.length; index++) list[at++] = piece[index] ?? 0;
  }
  return list;
}

function isWordPiece(model: Model): boolean {
  return model.metadata("tokenizer.ggml.model") === "bert";
}

/** The defaults are libllama's. */
function readWordPiece(model: Model, table: TokenTable): WordPiece {
  const lowercase = model.metadata("tokenizer.ggml.normalizer.lowercase");
  const strips = model.metadata(POOLING_KEYS.stripsMarks) ?? model.metadata("tokenizer.ggml.normalizer.strip_accents");
  return new WordPiece({
    pieces: new Map(tokensWith(table, Attribute.normal).map((token) => [spellingOf(model, token), token])),
    unknown: Number(model.metadata("tokenizer.ggml.unknown_token_id") ?? 100),
    lowercases: lowercase !== "false",
    stripsAccents: (strips ?? lowercase) !== "false",
  });
}

function tokensWith({ attributes }: TokenTable, attribute: number): number[] {
  const tokens: number[] = [];
  attributes.forEach((bits, token) => {
    if (bits & attribute) tokens.push(token);
  });
  return tokens;
}

function spellingOf(model: Model, token: number): string {
  return Buffer.from(tokenBytes(model, token)).toString();
}

/** Control tokens are always markers. `isMarker` picks among the other added tokens. */
export function openVocabulary(
  path: string,
  isMarker: (spelling: string) => boolean,
  defaults: ModelDefaults = { endTokens: [], chatTemplate: undefined },
): GgufVocabulary {
  const model = Model.loadVocabulary(path);
  if (/^(no_vocab|none)$/.test(model.metadata("tokenizer.ggml.model") ?? "")) {
    model.free();
    throw new SetupError(`${path} has no tokenizer. Serve a GGUF that was converted with one.`);
  }
  const table = tokenTable(model);
  const unmatched = undoGuesses(path, table, (token) => spellingOf(model, token), defaults);
  const unigram = model.metadata("tokenizer.ggml.model") === "t5" ? readUnigramTables(path, table) : undefined;
  const controls = new Set(tokensWith(table, control));
  const markers = new Map<string, number>();
  const words = new Map<string, number>();
  for (const token of tokensWith(table, control | Attribute.userDefined)) {
    const spelling = spellingOf(model, token);
    if (spelling !== "" && (controls.has(token) || isMarker(spelling))) markers.set(spelling, token);
    else if (spelling !== "" && (unmatched.has(token) || isWordPiece(model) || unigram)) words.set(spelling, token);
  }
  const tokenizer = Tokenizer.create(model, [...markers.values()]);
  return new GgufVocabulary({
    model: model.handle,
    tokenizer: tokenizer.handle,
    table,
    markers,
    words,
    unigram,
    users: noUsers(),
  });
}

export function attachVocabulary(shared: SharedVocabulary): GgufVocabulary {
  return new GgufVocabulary(shared);
}
