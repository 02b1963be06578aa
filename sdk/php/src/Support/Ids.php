<?php

declare(strict_types=1);

namespace Drover\Support;

/** @internal Makes UUIDv7s that strictly increase within the process. */
final class Ids
{
    /** Random bytes are drawn for this many ids at a time, since asking the system is most of an id's cost. */
    private const STOCK = 64;

    /** Unix time in 4096ths of a millisecond: the 60 bits that order an id. */
    private static int $tick = 0;

    private static int $millisecond = 0;

    /** What all ids of that millisecond start with. */
    private static string $head = '';

    /** @var list<string> 62 random bits each, so that no id gives away its neighbour. */
    private static array $tails = [];

    /** A fork must not use up the same tails as its parent. */
    private static int|false $owner = false;

    /** @param int|false|null $pid What getmypid() has just said, if the caller needs it too. */
    public static function next(int|false|null $pid = null): string
    {
        $pid ??= getmypid();
        if (self::$tails === [] || self::$owner !== $pid) {
            self::$tails = self::tails();
            self::$owner = $pid;
        }

        return self::make((int) (microtime(true) * 4_096_000), (string) array_pop(self::$tails));
    }

    /** @return list<string> Ids for a list, at less cost each. They are in reverse order, for array_pop(). */
    public static function several(): array
    {
        $now = (int) (microtime(true) * 4_096_000);
        $ids = [];
        foreach (self::tails() as $tail) {
            $ids[] = self::make($now, $tail);
        }

        return array_reverse($ids);
    }

    private static function make(int $now, string $tail): string
    {
        $tick = self::$tick = $now > self::$tick ? $now : self::$tick + 1;
        if ($tick >> 12 !== self::$millisecond) {
            self::$millisecond = $tick >> 12;
            self::$head = sprintf('%08x-%04x-', $tick >> 28, self::$millisecond & 0xffff);
        }

        return self::$head . dechex(0x7000 | ($tick & 0xfff)) . $tail;
    }

    /** @return list<string> */
    private static function tails(): array
    {
        // Of a tail's 18 hex digits, the second holds the variant, and the first and sixth give way to dashes.
        $bytes = self::stamp(random_bytes(9 * self::STOCK), str_pad("\x03", 9, "\xff"), "\x08");

        return str_split(self::stamp(bin2hex($bytes), str_pad("\0\xff\xff\xff\xff\0", 18, "\xff"), "-\0\0\0\0-"), 18);
    }

    /** Keeps some bits of each tail and sets others, for the whole stock at once. */
    private static function stamp(string $stock, string $keep, string $set): string
    {
        $set = str_pad($set, strlen($keep), "\0");

        return ($stock & str_repeat($keep, self::STOCK)) | str_repeat($set, self::STOCK);
    }
}
