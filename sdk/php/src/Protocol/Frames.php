<?php

declare(strict_types=1);

namespace Drover\Protocol;

use Drover\GiveUp;
use Drover\Retry;
use Drover\Snooze;
use Drover\Support\Json;

/** @internal Builds the lines that go to the node. Whatever it is given, the result is a valid frame. */
final class Frames
{
    public const PROTOCOL = 1;

    /** The most that any node keeps; each cuts further, to its own limits. */
    private const MAX_RESULT_BYTES = 16 * 1024 * 1024;
    private const MAX_TEXT_BYTES = 256 * 1024;

    public static function ready(bool $ahead): string
    {
        return self::line(['op' => 'ready', 'protocol' => self::PROTOCOL, 'ahead' => $ahead]);
    }

    /** The job's effects have happened, so a result that cannot be kept does not fail it. */
    public static function done(int $ref, mixed $result): string
    {
        try {
            $json = self::result($result);

            return "{\"op\":\"done\",\"ref\":{$ref},\"result\":{$json}}\n";
        } catch (\Throwable $error) {
            $note = self::cut("the result was left out: {$error->getMessage()}");

            return self::line(['op' => 'done', 'ref' => $ref, 'note' => $note]);
        }
    }

    public static function thrown(int $ref, \Throwable $thrown): string
    {
        if ($thrown instanceof Snooze) {
            return self::line(['op' => 'snooze', 'ref' => $ref, 'seconds' => $thrown->seconds]);
        }
        $frame = ['op' => 'failed', 'ref' => $ref, 'error' => self::describe($thrown)];
        if ($thrown instanceof GiveUp) {
            $frame['give_up'] = true;
        } elseif ($thrown instanceof Retry && $thrown->in !== null) {
            $frame['retry_in'] = $thrown->in;
        }

        return self::line($frame);
    }

    public static function failed(int $ref, string $message): string
    {
        return self::line(['op' => 'failed', 'ref' => $ref, 'error' => ['message' => $message]]);
    }

    public static function progress(int $ref, int|float $percent, ?string $message): string
    {
        $frame = ['op' => 'progress', 'ref' => $ref, 'percent' => $percent];

        return self::line($message === null ? $frame : $frame + ['message' => self::cut($message)]);
    }

    public static function log(int $ref, string $message): string
    {
        return self::line(['op' => 'log', 'ref' => $ref, 'message' => self::cut($message)]);
    }

    /** @throws \Throwable When the result cannot be encoded. */
    public static function reply(int $ref, mixed $result): string
    {
        return "{\"op\":\"reply\",\"ref\":{$ref},\"result\":" . self::result($result) . "}\n";
    }

    public static function refusal(int $ref, \Throwable|string $error): string
    {
        return self::line(['op' => 'reply', 'ref' => $ref, 'error' => self::describe($error)]);
    }

    public static function fatal(\Throwable|string $error): string
    {
        return self::line(['op' => 'fatal', 'error' => self::describe($error)]);
    }

    private static function result(mixed $result): string
    {
        $json = Json::encode($result);
        if (strlen($json) > self::MAX_RESULT_BYTES) {
            throw new \LengthException('it has ' . strlen($json) . ' bytes, which is more than any max_payload');
        }

        return $json;
    }

    /** @return array<string, string> */
    private static function describe(\Throwable|string $error): array
    {
        if (is_string($error)) {
            return ['message' => self::cut($error)];
        }
        $cause = $error instanceof Retry || $error instanceof GiveUp ? $error->getPrevious() ?? $error : $error;
        $class = get_debug_type($cause);
        $trace = "{$cause->getFile()}({$cause->getLine()})\n" . self::handlersTrace($cause);
        for ($depth = 0; $depth < 8 && ($cause = $cause->getPrevious()) !== null; $depth++) {
            $trace .= "\nCaused by " . get_debug_type($cause) . ": {$cause->getMessage()}"
                . " in {$cause->getFile()}({$cause->getLine()})";
        }
        $message = $error->getMessage();

        return [
            'message' => $message === '' ? $class : self::cut($message),
            'class' => $class,
            'trace' => self::cut($trace),
        ];
    }

    /** Without the calls that led to the handler, which are the same for every job and would be stored with each. */
    private static function handlersTrace(\Throwable $error): string
    {
        $trace = $error->getTraceAsString();
        $handlers = substr($trace, 0, (int) strrpos($trace, Handlers::class . '->run('));

        return $handlers === '' ? $trace : substr($handlers, 0, (int) strrpos($handlers, "\n"));
    }

    private static function cut(string $text): string
    {
        return strlen($text) > self::MAX_TEXT_BYTES ? substr($text, 0, self::MAX_TEXT_BYTES) . '… [cut]' : $text;
    }

    /** @param array<string, mixed> $frame */
    private static function line(array $frame): string
    {
        return (string) json_encode($frame, Json::EXACT | JSON_INVALID_UTF8_SUBSTITUTE) . "\n";
    }
}
