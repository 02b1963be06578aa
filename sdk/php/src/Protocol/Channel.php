<?php

declare(strict_types=1);

namespace Drover\Protocol;

use Drover\Hello;
use Drover\Support\Json;
use Drover\Support\Runtime;

/** @internal The two pipes to the node. */
final class Channel implements Link
{
    private const FATAL_ERRORS = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR
        | E_RECOVERABLE_ERROR;

    public readonly Hello $hello;

    /** The process that may use the pipes. Its forks hold them too, and must leave them alone. */
    public readonly int|false $owner;

    /** @var list<string> Whole lines that have been read; those before `$next` have been taken. */
    private array $lines = [];

    private int $next = 0;

    /** The start of a line whose end is yet to come. */
    private string $partial = '';

    /** How far cancelled() has looked through the lines. */
    private int $scanned = 0;

    /** @var array<int, true> */
    private array $cancelled = [];

    private bool $closed = false;

    private bool $toldFatal = false;

    /** Freed to make room for reporting that memory has run out. */
    // @mago-expect analysis:write-only-property
    private string $reserve;

    /**
     * @param resource $input
     * @param resource $output
     */
    private function __construct(private $input, private $output)
    {
        stream_set_read_buffer($input, 0);
        $this->owner = getmypid();
        $this->reserve = str_repeat(' ', 300_000);
        $this->hello = self::parseHello($this->line() ?? '');
        register_shutdown_function($this->reportFatalError(...));
    }

    /** Null unless a node started this process. */
    public static function open(): ?self
    {
        if (getenv('DROVER_PROTOCOL') === false) {
            return null;
        }
        // Programs that this one starts must not take the pipes for their own.
        putenv('DROVER_PROTOCOL');
        unset($_ENV['DROVER_PROTOCOL'], $_SERVER['DROVER_PROTOCOL']);
        [$input, $output] = Runtime::quietly(
            static fn (): array => [fopen('php://fd/3', 'r'), fopen('php://fd/4', 'w')],
        );
        if ($input === false || $output === false) {
            throw new \RuntimeException('descriptors 3 and 4 are closed; a wrapper such as sudo must pass them on');
        }
        $channel = new self($input, $output);
        $channel->setTitle();

        return $channel;
    }

    /** The next line, if it has already been read. */
    public function buffered(): ?string
    {
        return isset($this->lines[$this->next]) ? $this->lines[$this->next++] : null;
    }

    /** Waits for the next line. Null when the node has gone. */
    public function line(): ?string
    {
        while (!isset($this->lines[$this->next])) {
            if ($this->closed) {
                return null;
            }
            $this->read();
        }

        return $this->lines[$this->next++];
    }

    /** Whether line() has something to go on within the time. A signal ends the wait early. */
    public function await(float $seconds): bool
    {
        return $this->closed || isset($this->lines[$this->next]) || $this->readable($seconds);
    }

    public function send(string $frames): bool
    {
        return $this->owner === getmypid() && $this->write($frames);
    }

    /** As send(), for a caller that knows itself to be the owner. */
    public function write(string $frames): bool
    {
        // A write that a signal interrupts looks just like one to a closed pipe, but does not fail for long.
        for ($failures = 0; $failures < 100; $failures += $written === 0 ? 1 : 0) {
            $written = (int) @fwrite($this->output, $frames);
            if ($written === strlen($frames)) {
                return true;
            }
            $frames = substr($frames, $written);
        }

        return false;
    }

    public function cancelled(int $ref): bool
    {
        if ($this->owner !== getmypid()) {
            return false;
        }
        while (!$this->closed && $this->readable(0.0)) {
            $this->read();
        }
        // Frame by frame, because a payload may look just like a cancel.
        $at = max($this->scanned, $this->next);
        while (isset($this->lines[$at])) {
            $frame = Json::fields($this->lines[$at]);
            if (($frame['op'] ?? null) === 'cancel') {
                $this->cancelled[(int) $frame['ref']] = true;
            }
            $at += match ($frame['op'] ?? null) {
                'job' => ($frame['previous'] ?? false) === true ? 3 : 2,
                'message' => 2,
                default => 1,
            };
        }
        $this->scanned = $at;

        return $this->closed || isset($this->cancelled[$ref]);
    }

    /** A cancel follows its job, so by the time it is taken in turn the job is over. */
    public function forgetCancel(int $ref): void
    {
        unset($this->cancelled[$ref]);
    }

    /** Tells the node why this process is about to end. */
    public function fatal(\Throwable|string $error): void
    {
        if (!$this->toldFatal) {
            $this->toldFatal = true;
            $this->send(Frames::fatal($error));
        }
    }

    private function read(): void
    {
        $bytes = (string) fread($this->input, 65_536);
        if (!str_contains($bytes, "\n")) {
            $this->partial .= $bytes;
            $this->closed = $bytes === '' && feof($this->input);

            return;
        }
        $lines = explode("\n", $bytes);
        $lines[0] = $this->partial . $lines[0];
        $this->partial = array_pop($lines);
        $waiting = array_slice($this->lines, $this->next);
        $this->lines = $waiting === [] ? $lines : [...$waiting, ...$lines];
        $this->scanned = max(0, $this->scanned - $this->next);
        $this->next = 0;
    }

    private function readable(float $seconds): bool
    {
        return Runtime::quietly(function () use ($seconds): bool {
            $streams = [$this->input];
            $none = null;

            return stream_select($streams, $none, $none, (int) $seconds, (int) (fmod($seconds, 1) * 1e6)) === 1;
        });
    }

    private function reportFatalError(): void
    {
        $this->reserve = '';
        $error = error_get_last();
        if ($error !== null && ($error['type'] & self::FATAL_ERRORS) !== 0) {
            ini_set('memory_limit', '-1');
            $this->fatal("PHP fatal error: {$error['message']} in {$error['file']} on line {$error['line']}");
        }
    }

    private function setTitle(): void
    {
        $script = basename(get_included_files()[0] ?? 'php');
        $title = "drover: {$this->hello->app} {$this->hello->name}.{$this->hello->index} ({$script})";
        if (function_exists('cli_set_process_title')) {
            Runtime::quietly(static fn (): bool => cli_set_process_title($title));
        }
    }

    private static function parseHello(string $line): Hello
    {
        /** @var array{op?: string, app: string, name: string, index: int, args?: array, open_queues?: list<string>} */
        $frame = Json::fields($line);
        if (($frame['op'] ?? null) !== 'hello') {
            throw new \RuntimeException('DROVER_PROTOCOL is set, but no node said hello on descriptor 3');
        }
        ['app' => $app, 'name' => $name, 'index' => $index] = $frame;

        return new Hello($app, $name, $index, $frame['args'] ?? [], $frame['open_queues'] ?? []);
    }
}
