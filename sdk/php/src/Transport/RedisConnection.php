<?php

declare(strict_types=1);

namespace Drover\Transport;

use Drover\Exception\DroverException;
use Drover\Exception\InvalidInput;
use Drover\Exception\Unauthorized;
use Drover\Exception\Unavailable;
use Drover\Exception\Unsupported;
use Drover\Support\Runtime;
use Predis\ClientInterface;
use Predis\Command\RawCommand;

/** @internal LPUSH through phpredis or Predis as a raw command, which no prefix or serializer setting touches. */
final class RedisConnection
{
    private \Redis|ClientInterface|null $client = null;

    private int|false $owner = false;

    /** @param \Closure(): (\Redis|ClientInterface) $connect */
    private function __construct(private readonly \Closure $connect)
    {
    }

    public static function borrow(object $client): self
    {
        if ($client instanceof \Redis || $client instanceof ClientInterface) {
            return new self(static fn (): \Redis|ClientInterface => $client);
        }

        throw new InvalidInput('expected a Redis or a Predis\Client, not ' . get_debug_type($client));
    }

    public static function to(RedisAddress $address, float $timeout): self
    {
        return new self(match (true) {
            extension_loaded('redis') => static fn (): \Redis => $address->phpredis($timeout),
            class_exists(\Predis\Client::class) => static fn (): \Predis\Client => $address->predis($timeout),
            default => throw new Unsupported('a redis:// URL needs the phpredis extension or predis/predis'),
        });
    }

    /** @param list<string> $values */
    public function lpush(string $key, array $values, int|false $pid): void
    {
        try {
            // A fork must not share its parent's connection.
            if ($this->client === null || $this->owner !== $pid) {
                $this->client = Runtime::quietly($this->connect);
                $this->owner = $pid;
            }
            $client = $this->client;
            $reply = $client instanceof \Redis
                ? ($client->rawCommand('LPUSH', $key, ...$values) ?: $client->getLastError())
                : $client->executeCommand(self::predisLpush($key, $values));
        } catch (\Exception $error) {
            $reply = $error->getMessage();
        }
        if (!is_int($reply)) {
            $this->client = null;
            throw self::failure($reply);
        }
    }

    /** @param list<string> $values */
    private static function predisLpush(string $key, array $values): RawCommand
    {
        // Its constructor differs between versions of Predis, and this does not.
        /** @var \Closure(string...): RawCommand $create */
        $create = RawCommand::create(...);

        return $create('LPUSH', $key, ...$values);
    }

    private static function failure(mixed $reply): DroverException
    {
        if ($reply instanceof \Redis || $reply instanceof \Predis\Response\Status) {
            return new Unsupported('the Redis connection is inside MULTI or a pipeline, so the push is only queued');
        }
        $reason = is_string($reply) || $reply instanceof \Stringable ? trim((string) $reply) : 'no answer';
        $message = "cannot push through Redis: {$reason}";

        return match (1) {
            preg_match('/NOAUTH|WRONGPASS|NOPERM|\bAUTH\b/', $reason) => new Unauthorized($message),
            preg_match('/\b(ERR|WRONGTYPE|MOVED)\b(?! max number)|SELECT/', $reason) => new DroverException($message),
            default => new Unavailable($message),
        };
    }
}
